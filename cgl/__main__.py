from cgl.cli.main import main

main()
