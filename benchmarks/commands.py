"""Whole commands, imports included, each beside a script that does the same with the usual libraries."""

import compileall
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from PIL import Image

import eigenspace
from benchmarks import data
from benchmarks.faces import COUNT, labelled_faces
from benchmarks.harness import Race, job


class Sides(NamedTuple):
    """Our command and the peer's script. What they need is made `before` them, and is not timed."""

    command: str
    script: str
    before: tuple[Sides, ...] = ()


def race(folder, sides, prelude, kind=""):
    """`{kind}` in a command stands for the extension of the data."""

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=folder.name, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)

    def ours(sides=sides):
        python("-m", "eigenspace", *sides.command.format(kind=kind).split())

    def peer(sides=sides):
        python("-c", prelude + sides.script)

    # The peers were compiled when they were installed, and a checkout may not have been.
    compileall.compile_dir(Path(eigenspace.__file__).parent, quiet=1)
    for step in sides.before:
        ours(step)
        peer(step)
    return Race(ours, peer)


TABLE_PEER = "pandas with scikit-learn"
TABLE_PRELUDE = """
import pickle, pandas as pd
def read(name="data"): return pd.read_{kind}(name + ".{kind}")
def split(): X = read(); return X, X.pop("y")
def write(values, name="theirs"):
    pd.DataFrame(values).rename(columns=str).to_{kind}(name + ".{kind}", index=False)
def save(model, name="model"): pickle.dump(model, open(name + ".pickle", "wb"))
def load(name="model"): return pickle.load(open(name + ".pickle", "rb"))
"""
DECOMPOSITION = "from sklearn.decomposition import PCA, KernelPCA\nX, y = split()\n"
CROSS = "from sklearn.cross_decomposition import CCA, PLSRegression\nX, y = split()\n"
LDA = "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA\nX, y = split()\n"
LOO = "from sklearn.model_selection import LeaveOneOut, cross_val_predict\n"
OUT = " -o ours.{kind}"

PCA = Sides("pca data.{kind} --exclude y -k 10" + OUT, DECOMPOSITION + "write(PCA(10).fit_transform(X))")
FIT_PCA = Sides(
    "pca data.{kind} --exclude y -k 10 --model model.npz -o scores.{kind}",
    DECOMPOSITION + "model = PCA(10); write(model.fit_transform(X), 'their_scores'); save(model)",
)
FIT_LDA = Sides("lda data.{kind} --label y --model model.npz", LDA + "save(LDA().fit(X, y))")
# scikit-learn cannot merge models, so its script keeps the moments and fits to their sum.
SHARDS = tuple(
    Sides(
        f"pca data.{{kind}} --exclude y -k 10 --mergeable --model {name}.npz",
        f"X = split()[0].to_numpy(); save((len(X), X.sum(axis=0), X.T @ X), '{name}')",
    )
    for name in "ab"
)
ANY_SIZE = {
    "pca": PCA,
    "whiten": Sides(
        "whiten data.{kind} --exclude y" + OUT, DECOMPOSITION + "write(PCA(whiten=True).fit_transform(X))"
    ),
    "lda": Sides("lda data.{kind} --label y" + OUT, LDA + "write(LDA().fit_transform(X, y))"),
    "cca": Sides("cca data.{kind} --y y -k 1" + OUT, CROSS + "write(CCA(1).fit_transform(X, y)[0])"),
    "pls": Sides(
        "pls data.{kind} --y y -k 5" + OUT, CROSS + "write(PLSRegression(5).fit_transform(X, y)[0])"
    ),
    "transform": Sides(
        "transform model.npz data.{kind}" + OUT, "write(load().transform(split()[0]))", (FIT_PCA,)
    ),
    "inverse": Sides(
        "inverse model.npz scores.{kind}" + OUT,
        "write(load().inverse_transform(read('their_scores').to_numpy()))",
        (FIT_PCA,),
    ),
    "predict": Sides(
        "predict model.npz data.{kind}" + OUT, "write(load().predict_proba(split()[0]))", (FIT_LDA,)
    ),
    "check": Sides(
        "check model.npz data.{kind}" + OUT,
        "X, p = split()[0], load(); T = p.transform(X); q = ((X - p.inverse_transform(T)) ** 2).sum(axis=1)\n"
        "write({'t2': (T**2 / p.explained_variance_).sum(axis=1), 'q': q})",
        (FIT_PCA,),
    ),
}
SMALL_ONLY = {
    "lda --cv loo": Sides(
        "lda data.{kind} --label y --cv loo",
        LDA + LOO + "print((cross_val_predict(LDA(), X, y, cv=LeaveOneOut()) == y).mean())",
    ),
    "pls --cv loo": Sides(
        "pls data.{kind} --y y -k 5 --cv loo",
        CROSS + LOO + "print((cross_val_predict(PLSRegression(5), X, y, cv=LeaveOneOut()) - y).std())",
    ),
    "show": Sides(
        "show model.npz", "p = load(); print(pd.DataFrame(p.components_), p.explained_variance_)", (FIT_PCA,)
    ),
    "merge": Sides(
        "merge a.npz b.npz -o merged.npz",
        "import numpy as np; from sklearn.decomposition import PCA\n"
        "n, total, products = (a + b for a, b in zip(load('a'), load('b')))\n"
        "values, vectors = np.linalg.eigh((products - np.outer(total, total) / n) / (n - 1))\n"
        "p = PCA(10); p.mean_, p.components_ = total / n, vectors.T[:-11:-1]\n"
        "p.explained_variance_ = values[:-11:-1]; save(p, 'merged')",
        SHARDS,
    ),
}
KPCA = Sides(
    "kpca data.{kind} --exclude y --gamma 0.001" + OUT,
    DECOMPOSITION + "write(KernelPCA(10, kernel='rbf', gamma=0.001, eigen_solver='arpack').fit_transform(X))",
)
ALL_SCORES = Sides("pca data.{kind} --exclude y" + OUT, DECOMPOSITION + "write(PCA().fit_transform(X))")
SMALL = 200, 12, "csv"


@cache
def folder_with_table(n, p, kind):
    folder = tempfile.TemporaryDirectory()
    X, y = data.classes(n, p, 5)
    table = pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})
    write = pyarrow.csv.write_csv if kind == "csv" else pyarrow.parquet.write_table
    write(table, Path(folder.name, f"data.{kind}"))
    return folder


def table_race(sides, n, p, kind):
    return lambda options: race(folder_with_table(n, p, kind), sides, TABLE_PRELUDE.format(kind=kind), kind)


for commands, sizes in (
    (ANY_SIZE, [SMALL, (150_000, 80, "csv"), (400_000, 100, "parquet")]),
    (SMALL_ONLY, [SMALL]),
    ({"kpca": KPCA}, [SMALL, (5000, 30, "csv")]),
):
    for name, sides in commands.items():
        for n, p, kind in sizes:
            job(f"{name}: {n:,} × {p} {kind}", TABLE_PEER, suite="commands")(table_race(sides, n, p, kind))
job("Command line, CSV to 10 scores: 500k × 50", TABLE_PEER, 2.5)(table_race(PCA, 500_000, 50, "csv"))
job("Command line, CSV to all scores: 500k × 50", TABLE_PEER, 2.5)(table_race(ALL_SCORES, 500_000, 50, "csv"))


IMAGE_PRELUDE = """
import pickle, cv2, numpy as np
from pathlib import Path
def paths(folder): return sorted(Path(folder).glob("*/*.png"))
def read(folder): return np.stack([cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths(folder)])
def rows(folder): return read(folder).reshape(len(paths(folder)), -1).astype(np.float32)
def people(folder): return np.array([int(path.parent.name) for path in paths(folder)], np.int32)
def fisher(): return cv2.face.FisherFaceRecognizer_create()
def trained(): model = fisher(); model.train(list(read("known")), people("known")); return model
def basis(): return pickle.load(open("basis.pickle", "rb"))
def write(name, image): cv2.imwrite(name, np.clip(image, 0, 255).round().astype(np.uint8))
"""
FIT_FACES = Sides("faces fit known --model faces.npz", "trained().write('faces.yml')")
FIT_BASIS = Sides(
    "faces fit known -k 100 --model basis.npz",
    "from sklearn.decomposition import PCA\n"
    "pickle.dump(PCA(100).fit(rows('known')), open('basis.pickle', 'wb'))",
)
COMPRESS_IN_BASIS = Sides(
    "compress new --basis basis.npz --rank 100 -o new.eigz",
    "p, X = basis(), rows('new'); T = p.transform(X).astype(np.float16); np.savez_compressed('new', T)\n"
    "print(cv2.PSNR(X, p.inverse_transform(T).astype(np.float32)))",
    (FIT_BASIS,),
)
COMPRESS_ALONE = Sides(
    "compress new --rank 20 -o alone.eigz",
    "X = read('new').astype(np.float32); U, s, V = np.linalg.svd(X, full_matrices=False)\n"
    "U, V = (U[..., :20] * s[:, None, :20]).astype(np.float16), V[:, :20].astype(np.float16)\n"
    "np.savez_compressed('alone', U, V); print(cv2.PSNR(X.ravel(), (U.astype('f') @ V.astype('f')).ravel()))",
)
OPENCV, WITH_PCA, WITH_SVD = "OpenCV's Fisherfaces", "OpenCV with scikit-learn", "OpenCV with NumPy's SVD"
IMAGE_COMMANDS = {
    ("faces fit", OPENCV): FIT_FACES,
    ("faces identify", OPENCV): Sides(
        "faces identify faces.npz new",
        "model = fisher(); model.read('faces.yml'); print([model.predict(image) for image in read('new')])",
        (FIT_FACES,),
    ),
    ("faces evaluate", OPENCV): Sides(
        "faces evaluate known --test new",
        "model = trained()\n"
        "print(np.mean([model.predict(image)[0] for image in read('new')] == people('new')))",
    ),
    ("faces reconstruct", WITH_PCA): Sides(
        "faces reconstruct basis.npz new --ranks 25,50,100",
        "p, X = basis(), rows('new'); T = p.transform(X)\n"
        "for r in 25, 50, 100:\n"
        "    print(((T[:, :r] @ p.components_[:r] + p.mean_ - X) ** 2).mean(axis=1) ** 0.5)",
        (FIT_BASIS,),
    ),
    ("compress in a basis", WITH_PCA): COMPRESS_IN_BASIS,
    ("decompress in a basis", WITH_PCA): Sides(
        "decompress new.eigz --basis basis.npz -o restored --overwrite",
        "X = basis().inverse_transform(np.load('new.npz')['arr_0'])\n"
        "for i, row in enumerate(X): write(f'{i}.png', row.reshape(192, -1))",
        (FIT_BASIS, COMPRESS_IN_BASIS),
    ),
    ("compress alone", WITH_SVD): COMPRESS_ALONE,
    ("decompress alone", WITH_SVD): Sides(
        "decompress alone.eigz -o restored --overwrite",
        "U, V = (each.astype(np.float32) for each in np.load('alone.npz').values())\n"
        "for i, image in enumerate(U @ V): write(f'{i}.png', image)",
        (COMPRESS_ALONE,),
    ),
}


@cache
def folder_with_faces(source):
    """Subfolders `known` and `new`, each with a subfolder for each person."""
    folder, (images, people) = tempfile.TemporaryDirectory(), labelled_faces(source)
    for place, row in enumerate(np.random.default_rng(0).permutation(len(images))[: 2 * COUNT]):
        path = Path(folder.name, "known" if place < COUNT else "new", str(people[row]), f"{row}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[row]).save(path)
    return folder


for (name, peer), sides in IMAGE_COMMANDS.items():
    job(f"{name}: {COUNT} images of 192 × 168", peer, suite="commands")(
        lambda options, sides=sides: race(folder_with_faces(options.faces), sides, IMAGE_PRELUDE)
    )


@job("read_images: 1,000 PNG files of 128 × 128", "a loop over Pillow", suite="commands")
def images(options):
    folder = tempfile.TemporaryDirectory()
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 64, (1000, 128, 128), np.uint8)):
        Image.fromarray(pixels).save(Path(folder.name, f"{i}.png"))

    def peer():
        return np.stack(
            [np.asarray(Image.open(path), np.float32) / 255 for path in Path(folder.name).iterdir()]
        )

    return Race(lambda: eigenspace.read_images(folder.name), peer)
