from harness.core.python_tuning import tune_interpreter
lazy from harness.cli import main


def run_cli() -> None:
    tune_interpreter()
    main(prog_name="harness")


if __name__ == "__main__":
    run_cli()
