from imkern.cli import main

main()
