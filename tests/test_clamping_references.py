"""libDAI's published results for MR, LC, CBP and DecMAP."""

import json
import runpy

import numpy as np
import pytest

import factorix as fx


@pytest.fixture(scope="module")
def testfast(shared):
    """The model, the aliases, and each row's columns and variable beliefs."""
    folder, rows = shared / "data/libdai", {}
    for line in (folder / "testfast.out").read_text().splitlines():
        if not line.startswith("#"):
            name, *columns = line.split()
            rows[name] = columns, []
        elif line.startswith("# ({"):
            rows[name][1].append([float(p) for p in line.rpartition("(")[2].strip(") ").split(",")])
    return fx.load(folder / "testfast.fg"), fx.read_aliases(folder / "aliases.conf"), rows


def last_digit(published):
    return pytest.approx(float(published), abs=1.01 * 10.0 ** (int(published.partition("e")[2]) - 3))


def distances(beliefs, baseline):
    return np.abs(beliefs - baseline).sum(axis=1) / 2


@pytest.mark.filterwarnings("ignore::factorix.ConvergenceWarning")
@pytest.mark.parametrize(("prefix", "count"), [("MR_", 6), ("LCBP", 21), ("LCTREEEP", 1)])
def test_loop_corrections_reproduce_their_rows(testfast, prefix, count):
    model, aliases, rows = testfast
    exact = fx.infer(model, method="jtree").to_numpy()
    names = [name for name in rows if name.startswith(prefix)]
    assert len(names) == count
    for name in names:
        result = fx.Engine(model, name, aliases=aliases).infer()
        (worst, mean, *_), beliefs = rows[name]
        errors = distances(result.to_numpy(), exact)
        assert (name, errors.max(), errors.mean()) == (name, last_digit(worst), last_digit(mean))
        assert result.converged != name.endswith("_NONE")
        np.testing.assert_allclose(result.to_numpy(), beliefs, atol=6e-5)


def test_back_propagation_chooses_as_published(testfast):
    model, aliases, _ = testfast
    exact = fx.infer(model, method="jtree")
    for levels, worst, log_z in (1, "7.810e-03", "2.187e-02"), (3, "6.819e-03", "1.239e-02"):
        result = fx.Engine(model, f"BBP[max_levels={levels}]", aliases=aliases).infer()
        assert distances(result.to_numpy(), exact.to_numpy()).max() == last_digit(worst)
        assert result.log_z - exact.log_z == last_digit(log_z)
    result = fx.Engine(model, "BBP", aliases=aliases).infer()
    assert result.log_z == pytest.approx(exact.log_z, abs=1e-9)
    for f in range(len(model.factors)):
        np.testing.assert_allclose(result.factor_marginal(f).values, exact.factor_marginal(f).values, atol=1e-9)


def test_decimation_reproduces_its_row(testfast):
    model, aliases, rows = testfast
    result = fx.Engine(model, "DECMAP", aliases=aliases).infer()
    (worst, mean, *_), beliefs = rows["DECMAP"]
    errors = distances(result.to_numpy(), fx.most_probable(model, method="jtree").max_marginals().to_numpy())
    assert (errors.max(), errors.mean()) == (last_digit(worst), last_digit(mean))
    best = fx.Engine(model, "DECMAP", aliases=aliases).most_probable()
    assert result.log_z_bounds[0] == best.log_score == pytest.approx(9.7995802961, abs=1e-9)
    np.testing.assert_array_equal(result.to_numpy(), beliefs)


@pytest.mark.parametrize(
    "method",
    [
        "LCMF",
        "CBP[max_levels=8]",
        "CBP[max_levels=5,choose=CHOOSE_BP_L1,recursion=REC_BDIFF,rand_seed=3]",
        "CBP[max_levels=5,choose=CHOOSE_BP_CFN,bbp_cfn=CFN_GIBBS_B2,recursion=REC_LOGZ]",
        "BBP[max_levels=8,clamp=CLAMP_FACTOR,bbp_props=[updates=PAR,tol=1e-9,maxiter=100,damping=0.1]]",
    ],
)
def test_spellings_without_a_row_run(testfast, method):
    model, aliases, _ = testfast
    result = fx.Engine(model, method, aliases=aliases).infer()
    assert distances(result.to_numpy(), fx.infer(model, method="jtree").to_numpy()).max() < 0.02


@pytest.mark.parametrize("workload", ["grid10", "random100"])
@pytest.mark.parametrize("name", ["LCBP_FULLCAVin_SEQFIX", "MR_RESPPROP_FULL", "MR_CLAMPING_LINEAR"])
def test_the_recorded_fixed_points(shared, workload, name):
    recorded = json.loads((shared / "reference/methods.json").read_text())[workload][name]
    model = fx.FactorGraph.pairwise(*runpy.run_path(str(shared / "workloads.py"))["WORKLOADS"][workload]())
    expected = [recorded["marginals"][str(i)] for i in range(100)]
    np.testing.assert_allclose(fx.infer(model, method=recorded["method"]).to_numpy(), expected, atol=1e-7)
