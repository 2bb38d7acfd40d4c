from facetsum.cli import main

main()
