from torch_conformance.isolation.child import main

main()
