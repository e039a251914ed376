from unmean.cli import main

main()
