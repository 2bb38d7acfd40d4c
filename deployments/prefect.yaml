# Every deployment. `facetsum serve` reads this file too, and ignores the work pools.
#
#   FACETSUM_WORKSPACE=s3://bucket/prefix prefect --no-prompt deploy --all --prefect-file deployments/prefect.yaml

name: facetsum
build:  # supplies the placeholders below
  - facetsum.deployments.naming.resolve_template_values: {workspace: "{{ $FACETSUM_WORKSPACE }}"}
pull: []  # workers have facetsum installed

definitions:
  cpu: &cpu {name: facetsum-cpu}
  gpu: &gpu {name: facetsum-gpu}
  default_parameters: &default_parameters {workspace: "{{ workspace_url }}"}
  own_events: &own_events {prefect.resource.id: "facetsum.workspace.{{ workspace_key }}"}

deployments:
  - name: run{{ name_suffix }}
    entrypoint: facetsum.flows.pipeline.pipeline
    work_pool: *gpu
    parameters: *default_parameters

  - name: refresh{{ name_suffix }}
    entrypoint: facetsum.flows.maintenance.refresh
    work_pool: *cpu
    parameters: *default_parameters
    schedules:
      - {slug: nightly, cron: "0 3 * * *", timezone: UTC}

  - name: train{{ name_suffix }}
    entrypoint: facetsum.flows.maintenance.train
    work_pool: *gpu
    parameters: *default_parameters
    triggers:
      - name: Train when the corpus has changed enough
        expect: [facetsum.corpus.changed]
        match: *own_events

  - name: evaluate{{ name_suffix }}
    entrypoint: facetsum.flows.maintenance.evaluate
    work_pool: *gpu
    parameters: *default_parameters
    triggers:
      - name: Evaluate each candidate
        expect: [facetsum.candidate.trained]
        match: *own_events

  - name: restore{{ name_suffix }}
    entrypoint: facetsum.flows.maintenance.restore
    work_pool: *cpu
    parameters: *default_parameters

  - name: summarize{{ name_suffix }}
    entrypoint: facetsum.flows.entity.summarize_entity
    work_pool: *cpu
    parameters: *default_parameters

  - name: train-opinions{{ name_suffix }}
    entrypoint: facetsum.flows.opinions.opinion_training
    work_pool: *gpu
    parameters: *default_parameters

  - name: opinions{{ name_suffix }}
    entrypoint: facetsum.flows.opinions.opinion_extraction
    work_pool: *gpu
    parameters: *default_parameters
