from torch_conformance.cli.app import main

main()
