"""`parfocal compile`."""

from parfocal.cli.terminal import counted, say, show_notices
from parfocal.errors import Unavailable


def compile_kernels() -> None:
    """Compile the hot loops now, so that no later command waits for that.

    Run it as the installation's owner, and it serves every user of this computer.
    """
    from parfocal.compiled import all_kernels, cache_folder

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
