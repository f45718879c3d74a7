"""Structure search and the bootstrap, beside pyAgrum and R's bnlearn on the same rows.

bnlearn is run by the `Rscript` on the path, or by the one that the environment variable RSCRIPT names.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import factorix as fx
from harness import SHARED, Table, best_time, comparison, duration

from .learning import agrum_network, load, sampled, timed

R_START = """
suppressMessages(library(bnlearn))
rows <- read.csv("rows.csv", colClasses = "factor", check.names = FALSE, na.strings = "")
cluster <- if (.Platform$OS.type == "unix") parallel::makeForkCluster(THREADS) else parallel::makeCluster(THREADS)
best <- Inf
attempt <- function(work) {
    start <- Sys.time()
    found <<- work()
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    best <<- min(best, seconds)
    seconds
}
twice_if_quick <- function(work) if (attempt(work) < 1) attempt(work)
"""
R_END = """
parallel::stopCluster(cluster)
write.csv(found, "found.csv", row.names = FALSE)
writeLines(c(as.character(packageVersion("bnlearn")), best), "time.txt")
"""


def bnlearn(frame, *calls, setup="", then=""):
    """Return bnlearn's version, the least time of any of the calls, and the last one's result as a frame."""
    attempts = "\n".join(f"twice_if_quick(function() {call})" for call in calls)
    script = "\n".join([R_START.replace("THREADS", str(fx._core.thread_count(0))), setup, attempts, then, R_END])
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "job.R").write_text(script, encoding="utf-8")
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), "job.R"], cwd=folder, check=True, capture_output=True)
        version, seconds = Path(folder, "time.txt").read_text(encoding="utf-8").split()
        return version, float(seconds), pd.read_csv(Path(folder, "found.csv"))


def bnlearn_search(frame, method):
    """Return the time and the arcs. Directing what is left undirected is not timed."""
    pc = 'pc.stable(rows, cluster = %s, test = "mi", alpha = 0.01)'
    calls = {
        "hill-climbing": ["hc(rows)"],
        "tabu": ["tabu(rows)"],
        "chow-liu": ["chow.liu(rows)"],
        "tan": ["tree.bayes(rows, names(rows)[1])"],
        "pc": [pc % "cluster", pc % "NULL"],
    }[method]
    direct = "found <- tryCatch(cextend(found), error = function(e) cextend(found, strict = FALSE))"
    _, seconds, arcs = bnlearn(frame, *calls, then=f"{direct}\nfound <- directed.arcs(found)")
    return seconds, arcs


def agrum_search(frame, truth, method):
    """Return the time and the arcs on the better of one and two threads, or None if pyAgrum has no such method."""
    import pyagrum as gum

    if method in ("chow-liu", "tan"):
        return None
    runs = []
    for threads, tabu in [(2, False), (1, False), (2, True)][: 3 if method == "tabu" else 2]:
        learner = gum.BNLearner(frame, agrum_network(truth))
        learner.useNoPrior()
        learner.setNumberOfThreads(threads)
        if method == "pc":
            learner.usePC()
            learner.useG2Test()
            learner.setPCAlpha(0.01)
        else:
            learner.useScoreBIC()
            learner.useLocalSearchWithTabuList() if tabu else learner.useGreedyHillClimbing()
        runs.append(timed(learner.learnDAG))
        if runs[-1][0] > 1 and method != "tabu":
            break
    seconds, dag = min(runs, key=lambda run: run[0])
    return seconds, [(learner.nameFromId(a), learner.nameFromId(b)) for a, b in dag.arcs()]


def searches(cases, methods=("tabu", "hill-climbing", "chow-liu", "tan", "pc")):
    table = Table(
        "Structure search",
        "Our time includes reading the frame and fitting the tables; the peers' is their search alone, on the better "
        "of one and two threads or processes. Our default, tabu, is set against bnlearn's tabu search and the quicker "
        "of pyAgrum's tabu search and its hill climbing. The score is BIC or, for the two trees, the "
        "likelihood that they maximise. PC uses the G test at 0.01; pyAgrum's is left out, since it takes far longer "
        "than bnlearn's.",
        ["Case", "Factorix", "pyAgrum", "bnlearn", "Ratio to the faster", "Our score less pyAgrum's", "Less bnlearn's"],
        peer="the faster of pyAgrum and bnlearn",
    )
    for name, rows in cases:
        truth = load(name)
        frame = sampled(truth, rows)
        for method in methods:
            options = {"target": frame.columns[0]} if method == "tan" else {}
            score = "likelihood" if method in ("chow-liu", "tan") else "bic"
            ours = best_time(lambda: fx.learn_structure(frame, method, **options))  # noqa: B023
            reached = fx.structure_score(fx.learn_structure(frame, method, **options), frame, score)
            agrum = None if method == "pc" else agrum_search(frame, truth, method)
            peers = [agrum, bnlearn_search(frame, method)]
            table.ratios.append(min(peer[0] for peer in peers if peer) / ours)
            table.add(
                f"{name}, {rows:,} rows, {method}",
                duration(ours),
                *(duration(peer[0]) if peer else "" for peer in peers),
                f"{table.ratios[-1]:.1f}x",
                *(f"{round(reached - fx.structure_score(peer[1], frame, score)):+,}" if peer else "" for peer in peers),
            )
    return table


def sachs():
    """Return the measurements, and for each protein the rows in which it was set."""
    frame = pd.read_csv(SHARED / "data/tables/sachs.interventional.txt", sep="\t")
    codes = frame.pop("INT")
    return frame, {name: codes == k for k, name in enumerate(frame, 1)}


def bootstrap(quick):
    table = comparison(
        "The bootstrap",
        "bnlearn",
        "Hill climbing under BIC on each resample, counted on equivalence classes, on all cores on both sides.",
    )
    for name, frame, resamples in [
        ("Sachs", sachs()[0], 200),
        ("alarm", sampled(load("alarm"), 5000), 20 if quick else 200),
    ]:
        call = f'boot.strength(rows, R = {resamples}, algorithm = "hc", cluster = cluster)'
        version, theirs, peer = bnlearn(frame, call)
        table.peer = table.header[2] = f"bnlearn {version}"
        both = fx.arc_strength(frame, resamples=resamples).to_pandas().merge(peer, on=["from", "to"])
        assert both.strength_x.corr(both.strength_y) > 0.9
        ours = best_time(lambda: fx.arc_strength(frame, resamples=resamples))  # noqa: B023
        table.compare(f"{name}, {len(frame):,} rows, {resamples} resamples", ours, theirs)
    return table


def experiments(quick):
    table = Table(
        "Sachs's signalling network, from experiments",
        "The averaged network beside the 17 validated arcs. bnlearn runs its tabu search on each resample under its "
        "score for interventions, `mbde`; both sides keep the significant arcs.",
        ["Search", "Rightly directed", "Reversed", "Missing", "Extra"],
    )
    (frame, interventions), known = sachs(), set(load("sachs").edges)

    def add(label, arcs):
        right, turned = known & arcs, known & {arc[::-1] for arc in arcs}
        table.add(label, len(right), len(turned), len(known - right - turned), len(arcs) - len(right) - len(turned))

    rows = ", ".join(f"{name} = which(set == {k})" for k, name in enumerate(frame, 1) if interventions[name].any())
    codes = sum(k * mask for k, mask in enumerate(interventions.values(), 1))
    for size in (1, 10):
        found = fx.arc_strength(frame, interventions=interventions, score="bdeu", equivalent_sample_size=size)
        add(f"Factorix, BDeu of weight {size}", set(found.network().edges))
        # bnlearn's own bootstrap would not resample the lists of rows with the rows.
        search = f"""function(k) {{
            set.seed(k); drawn <- sample(nrow(rows), replace = TRUE); set <- codes[drawn]
            tabu(rows[drawn, ], score = "mbde", exp = list({rows}), iss = {size}, tabu = 50) }}"""
        call = f"parallel::parLapply(cluster, 1:{20 if quick else 200}, search)"
        setup = f"""codes <- rows$INT; rows$INT <- NULL; search <- {search}
            parallel::clusterEvalQ(cluster, library(bnlearn)); parallel::clusterExport(cluster, c("rows", "codes"))"""
        then = "found <- arcs(averaged.network(custom.strength(found, names(rows), cpdag = FALSE)))"
        arcs = bnlearn(frame.assign(INT=codes), call, setup=setup, then=then)[2]
        add(f"bnlearn, BDeu of weight {size}", set(zip(arcs["from"], arcs["to"])))
    add("Factorix, defaults", set(fx.arc_strength(frame, interventions=interventions).network().edges))
    return table


def run(quick):
    cases = [("insurance", 20_000)] if quick else [("insurance", 20_000), ("alarm", 10_000), ("hepar2", 10_000)]
    return [searches(cases), bootstrap(quick), experiments(quick)]
