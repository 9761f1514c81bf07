"""The `eigenspace` command. Commands import what is heavy when they run, so that `--help` is quick."""

import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from eigenspace.cli import (
    applying,
    compressing,
    decomposing,
    faces,
    inspecting,
    kernels,
    merging,
    rebuilding,
    relating,
)
from eigenspace.cli.arguments import ARGUMENTS
from eigenspace.cli.messages import tell
from eigenspace.cli.signals import exit_on_signals
from eigenspace.cli.standard_streams import prepare_standard_streams
from eigenspace.cli.startup import trim_imports
from eigenspace.io.messages import format_list, quote_name

app = App(
    name="eigenspace",
    help="PCA, whitening, kernel PCA, LDA, CCA, PLS and eigenfaces. To see it work, run: eigenspace demo",
    # Loading a Markdown parser would take a quarter of the time of `eigenspace --help`.
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: list[Callable[..., None]] = [
    decomposing.demo,
    inspecting.inspect,
    decomposing.pca,
    decomposing.whiten,
    kernels.kpca,
    relating.lda,
    relating.cca,
    relating.pls,
    applying.transform,
    applying.inverse,
    applying.predict,
    applying.check,
    applying.show,
    merging.merge,
    compressing.compress,
    compressing.decompress,
]
_FACES_COMMANDS: list[Callable[..., None]] = [
    faces.fit,
    faces.identify,
    rebuilding.reconstruct,
    faces.evaluate,
]

_faces_app = App(
    name="faces",
    help="Eigenfaces and recognition, for aligned and cropped faces.",
    help_format="markdown",
    sort_key=len(_COMMANDS),
)
for _app, _commands in ((app, _COMMANDS), (_faces_app, _FACES_COMMANDS)):
    for _place, _command in enumerate(_commands):
        _app.command(_command, sort_key=_place, help_format="markdown")
app.command(_faces_app)


def run_and_exit() -> NoReturn:
    """The process's entry."""
    trim_imports()
    status = main()
    # Spares the collection of all the imported objects at exit.
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for bad input, and 2 for bad usage."""
    ARGUMENTS.set(sys.argv[1:] if arguments is None else arguments)
    with prepare_standard_streams():
        return _run_command(arguments)


def _run_command(arguments: Sequence[str] | None) -> int:
    try:
        with warnings.catch_warnings(), exit_on_signals():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except UnusedCliTokensError as error:
        strays = format_list([*map(quote_name, error.unused_tokens or ())])
        tell(f"error: no flag takes {strays}; put the files first, and each value right after its flag")
        return 2
    except CycloptsError as error:
        tell(f"error: {' '.join(str(error).split())}")
        return 2
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        tell("error: there is not enough memory; use fewer rows or columns, or a smaller `n_components`")
        return 1
    except (ValueError, OSError) as error:
        filename = getattr(error, "filename", None)
        tell(f"error: {filename}: {error.args[-1]}" if filename else f"error: {error}")
        return 1
    return 0
