from rulegen.cli.main import main

main(prog_name="rulegen")
