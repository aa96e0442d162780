from jevsim.cli import main

main()
