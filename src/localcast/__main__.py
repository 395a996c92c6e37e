from localcast.cli.main import main

main()
