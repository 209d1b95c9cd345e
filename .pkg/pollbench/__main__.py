from pollbench.cli.main import main

main()
