"""Starts the `branchmark` command in a process of its own."""

import gc


def start() -> None:
    # By default the collector spends a fifth of a short command, and of a fast run, on objects that all stay alive.
    gc.set_threshold(400_000, 10, 10)
    from branchmark.cli import main
    from branchmark.store.suspending import catching_ctrl_z

    try:
        with catching_ctrl_z():
            main(prog_name="branchmark")
    finally:
        gc.freeze()  # or it would go through them all once more as the interpreter ends


if __name__ == "__main__":
    start()
