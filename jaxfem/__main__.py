from jaxfem.cli import main

main()
