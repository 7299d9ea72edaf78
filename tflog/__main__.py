from tflog.cli import main

main()
