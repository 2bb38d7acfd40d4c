"""The parameters that several flows take. Prefect's UI makes its forms from these."""

from typing import Annotated, Any

from pydantic import Field

WorkspaceUrl = Annotated[str, Field(description="Where all state lives: a directory's full path, or an s3:// URL.")]
Overrides = Annotated[
    dict[str, Any] | None,
    Field(description='Settings to override, such as {"training.steps": 800}. `facetsum settings` lists them.'),
]
ThemesFile = Annotated[
    str | None, Field(description="A TOML file of statements to track, and of key points to rename, merge or hide.")
]
References = Annotated[str | None, Field(description="A file of reference summaries to evaluate against.")]
Share = Annotated[float, Field(ge=0, le=1)]
