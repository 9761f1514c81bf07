"""The `faces` commands that learn and name people: fit, identify and evaluate."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from eigenspace.cli import flags, image_flags
from eigenspace.cli.arguments import expand_wildcards
from eigenspace.cli.image_flags import AS_THEY_ARE, FALSE_ACCEPT, Chosen, FaceModel, Formed, Images
from eigenspace.cli.messages import tell, tell_notes
from eigenspace.io.images.options import ALL_IMAGES, ImageSelection, parse_size

if TYPE_CHECKING:
    from eigenspace.report.account import Account

_Method = Annotated[
    Literal["fisher", "eigen"],
    Parameter(group=flags.METHOD, help="Recognise by regularised Fisherfaces, or by plain eigenfaces."),
]
_Tested = Parameter(group=image_flags.CHOOSING, show_default=False)


def fit(
    paths: Images,
    /,
    *,
    method: _Method = "fisher",
    n_components: flags.Count = None,
    variance: flags.Share = None,
    lighting: image_flags.Lighting = False,
    choices: Formed = AS_THEY_ARE,
    model: Annotated[Path | None, Parameter(group=flags.OUTPUT)] = None,
    report: Annotated[Path | None, Parameter(group=flags.OUTPUT)] = None,
    json: flags.Json = False,
) -> None:
    """Find the eigenfaces of some images and, where each person has a subfolder, learn who is who.

    Example: `eigenspace faces fit people/ --model faces.npz --report faces.html`

    Parameters
    ----------
    model
        Save the model to this npz file. It holds data about the people in it.
    report
        Write a report to this HTML file.
    """
    from eigenspace.cli.fitting import run
    from eigenspace.cli.training import Trainer
    from eigenspace.images.eigenfaces import Eigenfaces
    from eigenspace.images.recognizer import FaceRecognizer
    from eigenspace.io.formats.images import make_dataset
    from eigenspace.io.images.pixel_names import parse_image_shape
    from eigenspace.io.images.sets import read_image_set
    from eigenspace.io.stream import Stream
    from eigenspace.report import account_of

    kept = flags.count_or_share(n_components, variance)

    def study(trainer: Trainer) -> Account:
        data = trainer.data.schema
        images = data.values.reshape(-1, *parse_image_shape(data.features) or ())
        labels = data.get_column_values(data.label_column)
        if len(set(labels or ())) > 1:
            return account_of(
                FaceRecognizer(method, n_components=kept, lighting=lighting).fit(images, labels)
            )
        if lighting or method != "fisher":
            raise ValueError(
                "`lighting` and `method` are for recognition, which needs subfolders of 2 or more people"
            )
        return account_of(Eigenfaces(kept).fit(images))

    def read() -> Stream:
        return Stream(make_dataset(read_image_set(paths, choices, parse_size(choices.size), choices.color)))

    run(read, study, flags.Outputs(model=model, report=report, json=json), paths)


def identify(
    model: FaceModel,
    paths: Images,
    /,
    *,
    top: flags.Whole = None,
    false_accept: image_flags.FalseAccept = FALSE_ACCEPT,
    choices: Chosen = ALL_IMAGES,
    output: flags.Destination = None,
    json: image_flags.Json = False,
) -> None:
    """Name the person in each image, or say "unknown". This is not an access control.

    Example: `eigenspace faces identify faces.npz new/*.jpg --top 3`

    Parameters
    ----------
    top
        Also list this many nearest people, known or not.
    """
    from eigenspace.cli.destinations import drafts, write_table
    from eigenspace.cli.summary import print_fields
    from eigenspace.images.metric import FEW_PEOPLE
    from eigenspace.io.images.sets import read_image_set
    from eigenspace.io.writers import get_writer
    from eigenspace.report.recognition import matches_output, matches_results

    if output:
        get_writer(output)  # refuses an unknown format before any reading
    with drafts({"output": output}, [model, *paths]) as files:
        recognizer = image_flags.load_face_model(model)
        if not hasattr(recognizer, "identify"):
            raise ValueError(
                f"{model} knows no people; fit it with a subdirectory for each person or `label_pattern`"
            )
        images = read_image_set(paths, choices, recognizer.image_shape_)
        matches = recognizer.set_params(false_accept=false_accept).identify(images.images, top or 1)
        if files or not json:
            write_table(
                matches_output(matches, images.paths, lists_matches=top is not None), files.get("output")
            )
    if json:
        print_fields({"threshold": recognizer.threshold_, **matches_results(matches, images.paths)})
    tell_notes(images.warnings)
    if len(recognizer.classes_) < FEW_PEOPLE and false_accept < 1:
        tell(f"note: with only {len(recognizer.classes_)} people to calibrate on, `false_accept` is rough")


def evaluate(
    paths: Images,
    /,
    *,
    method: _Method = "fisher",
    n_components: flags.Count = None,
    lighting: image_flags.Lighting = False,
    false_accept: image_flags.FalseAccept = FALSE_ACCEPT,
    cv: Annotated[flags.Folds, flags.InMethod] = None,
    choices: Formed = AS_THEY_ARE,
    test: Annotated[
        list[Path] | None, _Tested, Parameter(consume_multiple=True, converter=expand_wildcards)
    ] = None,
    test_people: Annotated[str | None, _Tested] = None,
    test_images: Annotated[str | None, _Tested] = None,
    test_files: Annotated[tuple[str, ...], _Tested] = (),
    json: image_flags.Json = False,
) -> None:
    """Measure accuracy, confusions and false accepts, never on an image that was used for training.

    Without --test it cross-validates.

    Example: `eigenspace faces evaluate people/ --images 1-5 --test people/`

    Parameters
    ----------
    cv
        The count of folds, 5 by default, or loo to leave out each image in turn.
    test
        The images to test on, with a subfolder for each person. People who are new count as strangers.
    test_people
        As --people, for the test images.
    test_images
        As --images, for the test images.
    test_files
        As --files, for the test images.
    """
    from eigenspace.cli.summary import print_fields, print_page
    from eigenspace.images import evaluation
    from eigenspace.images.gallery import FOLDS
    from eigenspace.images.recognizer import FaceRecognizer
    from eigenspace.io.images.sets import read_image_set
    from eigenspace.report.recognition import evaluation_page, evaluation_results

    selection = ImageSelection(people=test_people, images=test_images, files=test_files)
    if selection != ALL_IMAGES:
        test = test or paths
    if test and cv:
        raise ValueError("`cv` is for cross-validation, which test images replace; pass one or the other")
    train = read_image_set(paths, choices, parse_size(choices.size), choices.color)
    tested = (
        read_image_set(test, replace(selection, label_pattern=choices.label_pattern), train.images.shape[1:])
        if test
        else None
    )
    model = FaceRecognizer(method, n_components=n_components, lighting=lighting, false_accept=false_accept)
    result = evaluation.evaluate(model, train, tested, cv or FOLDS)
    if json:
        print_fields(evaluation_results(result))
    else:
        way = f"tested on {tested.index.source}" if tested else "cross-validated"
        print_page(evaluation_page(result, f"Recognition of {train.index.source}, {way}", false_accept))
    tell_notes(dict.fromkeys([*train.warnings, *(tested.warnings if tested else ())]))
