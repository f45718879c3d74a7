"""Reading and writing files."""

import gzip
import os
import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum as gum

import factorix as fx
from harness import SHARED, Table, best_time, comparison, duration, figure

PEER = f"pyAgrum {gum.__version__}"


def check_agreement(ours, theirs):
    assert theirs.size() == len(ours.names)
    for factor in ours.factors:
        tensor = theirs.cpt(factor.names[-1])
        table = tensor.toarray().transpose([tensor.names[::-1].index(name) for name in factor.names])
        np.testing.assert_allclose(table, factor.values, atol=1e-5)


def bif_loading(folder, quick):
    table = comparison(
        "Loading a BIF file",
        PEER,
        "From a path to a model, with the file unpacked beforehand. `child` is left out, since pyAgrum refuses it.",
    )
    for source in sorted((SHARED / "data/bn").glob("*.bif*"))[:: 5 if quick else 1]:
        path = folder / source.name.removesuffix(".gz")
        if path.stem == "child":
            continue
        path.write_bytes(gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes())
        check_agreement(fx.load(path), gum.loadBN(str(path)))
        table.compare(
            path.stem, best_time(partial(fx.load, path), 0.05), best_time(partial(gum.loadBN, str(path)), 0.1)
        )
    return table


def other_formats(folder, quick):
    table = comparison(
        "Other formats, and saving",
        PEER,
        "Each library saves a network and loads its own file. Factorix writes every digit; pyAgrum writes about six.",
    )
    for name in ["asia", "alarm"] if quick else ["asia", "alarm", "pigs"]:
        ours, theirs = fx.load(SHARED / f"data/bn/{name}.bif"), gum.loadBN(str(SHARED / f"data/bn/{name}.bif"))
        check_agreement(ours, theirs)
        for suffix in ("bif", "bifxml", "net", "xdsl", "uai"):
            mine, other = folder / f"ours.{suffix}", str(folder / f"theirs.{suffix}")
            saving = partial(fx.save, ours, mine), partial(gum.saveBN, theirs, other)
            table.compare(f"{name}, save .{suffix}", *map(best_time, saving))
            if suffix != "bif":
                loading = partial(fx.load, mine), partial(gum.loadBN, other)
                table.compare(f"{name}, load .{suffix}", *map(best_time, loading))
    return table


def replacing(folder, quick):
    table = Table(
        "Where a small save spends its time",
        "Medians for `asia`, over a file that exists. A save writes a new file and renames it over the old one, which "
        "ext4 takes as the sign to start writing it to disk. pyAgrum empties the old file and writes into it.",
        ["Format", "Making the text", "Writing and renaming it", "Factorix's save", "Emptying and writing", PEER],
    )
    source = SHARED / "data/bn/asia.bif"
    ours, theirs = fx.load(source), gum.loadBN(str(source))

    def rename(path, data):
        (folder / "scratch").write_bytes(data)
        os.replace(folder / "scratch", path)

    for suffix in ("bif", "bifxml", "net", "xdsl", "uai"):
        path, data = folder / f"replaced.{suffix}", fx.dumps(ours, suffix).encode()
        jobs = [partial(fx.dumps, ours, suffix), partial(rename, path, data), partial(fx.save, ours, path)]
        jobs += [partial(path.write_bytes, data), partial(gum.saveBN, theirs, str(path))]
        table.add(f".{suffix}", *(duration(np.median(timeit.repeat(job, number=1, repeat=101))) for job in jobs))
    return table


def same_files(folder, quick):
    table = comparison(
        "Loading other programs' files",
        PEER,
        "Both libraries load the same public file. Those that pyAgrum refuses, or reads only in part, are left out.",
    )
    paths = [*(SHARED / "field").iterdir(), *(SHARED / "data/formats").glob("*/*")]
    for path in sorted(p for p in paths if p.suffix in (".xdsl", ".net", ".bifxml", ".bif"))[:: 3 if quick else 1]:
        try:
            if gum.loadBN(str(path)).size() != len(fx.formats.load_graph(path).names):
                continue
        except Exception:  # pyAgrum's errors have no common base
            continue
        table.compare(
            path.name, best_time(partial(fx.load, path), 0.05), best_time(partial(gum.loadBN, str(path)), 0.05)
        )
    return table


def own_format(folder, quick):
    side = 200 if quick else 578  # a million factors
    table = Table(
        "The .factorix format",
        "A grid with a table for each pixel and edge. The file is in the system's cache, where reading it takes least.",
        ["Factors", "Size", "Save", "Load", "Reading its bytes", "Load speed"],
    )
    for states in (2, 4):
        rng, path = np.random.default_rng(0), folder / "grid.factorix"
        pixels = np.arange(side * side).reshape(side, side)
        pairs = [(pixels[:, :-1], pixels[:, 1:]), (pixels[:-1], pixels[1:])]
        edges = np.concatenate([np.stack(pair, axis=-1).reshape(-1, 2) for pair in pairs])
        model = fx.FactorGraph.pairwise(rng.random((side**2, states)), edges, rng.random((len(edges), states, states)))
        times = [
            best_time(job, 0.3) for job in (partial(fx.save, model, path), partial(fx.load, path), path.read_bytes)
        ]
        assert fx.load(path).log_score([1] * side**2) == model.log_score([1] * side**2)
        megabytes = path.stat().st_size / 1e6
        table.add(
            f"{len(model.factors):,}", f"{megabytes:.0f} MB", *map(duration, times), f"{megabytes / times[1]:.0f} MB/s"
        )
    return table


def chain(length):
    """A network in which each variable has three states and depends on the two before it."""
    rng, variables = np.random.default_rng(0), [fx.Var(i, 3) for i in range(length)]
    scopes = [variables[max(i - 2, 0) : i + 1] for i in range(length)]
    return fx.FactorGraph([fx.Factor(scope, rng.dirichlet([1] * 3, [3] * (len(scope) - 1))) for scope in scopes])


def growth(folder, quick):
    sizes = (500, 5_000) if quick else (5_000, 50_000)
    header = ["Job", *(f"{size:,} variables" for size in sizes), "Growth"]
    table = Table("Files at ten times the size", "A network with 27 full-precision numbers for each variable.", header)
    models = [chain(size) for size in sizes]
    for suffix in ("bif", "xmlbif", "net", "xdsl", "dne", "uai", "fg", "factorix"):
        paths = [folder / f"{size}.{suffix}" for size in sizes]
        saving = [best_time(partial(fx.save, model, path), 0.1) for model, path in zip(models, paths)]
        loading = [best_time(partial(fx.load, path), 0.1) for path in paths]
        for job, (small, large) in {"save": saving, "load": loading}.items():
            table.add(f"{job} .{suffix}", duration(small), duration(large), f"{figure(large / small)}x")
    return table


def run(quick):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", fx.FileWarning)
        jobs = bif_loading, other_formats, replacing, same_files, own_format, growth
        return [job(Path(folder), quick) for job in jobs]
