"""`parfocal compile`."""

from parfocal.cli.terminal import counted, say, show_notices
from parfocal.errors import Unavailable


def compile_kernels() -> None:
    """Compile the hot loops and fetch the cell model now, so that no later command waits.

    Run it as the installation's owner, and the compiled code serves every user of this computer.
    """
    from parfocal.compiled import all_kernels, cache_folder
    from parfocal.pretrained import weights_file
    from parfocal.settings import load_settings

    show_notices()
    if (folder := cache_folder()) is None:
        raise Unavailable(
            "compiled code cannot be kept: the installation, the user's cache and the "
            "temporary folder are all unwritable"
        )
    kernels = all_kernels()
    for kernel in kernels:
        kernel.load()
    say(f"{counted(len(kernels), 'kernel')} are compiled, in {folder}.")
    if file := weights_file(load_settings().cell_model):
        say(f"The cell model is in {file.parent}.")
