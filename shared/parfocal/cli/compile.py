"""`parfocal compile`."""

from parfocal.cli.terminal import counted, say, show_notices
from parfocal.errors import Unavailable


def compile_kernels() -> None:
    """Compile the hot loops now, so that no later command waits for that.

    Run it as the installation's owner, and it serves every user of this computer.
    """
    from parfocal.compiled import all_kernels

    show_notices()
    kernels = all_kernels()
    for kernel in kernels:
        kernel.load()
        if kernel.file is None:
            raise Unavailable(
                "compiled code cannot be kept: the installation, the user's cache and the "
                "temporary folder are all unwritable"
            )
    folders = sorted({str(kernel.file.parent) for kernel in kernels if kernel.file})
    say(f"{counted(len(kernels), 'kernel')} are compiled, in {' and '.join(folders)}.")
