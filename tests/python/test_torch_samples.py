"""PyTorch's own sample inputs for its operators, through Orthon's functions and through the patch."""

import warnings

import numpy as np
import orthon
import pytest
from contract import assert_eigh, assert_near, assert_qr, assert_svd, hermitian, parts

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")
NAMES = ["eigh", "eigvalsh", "svd", "svdvals", "qr"]


def info_and_samples(name, device, dtype, requires_grad):
    # The import freezes torch.backends, and brings in whatever is installed, with its warnings.
    with torch.backends.__allow_nonbracketed_mutation(), warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.opinfo.definitions.linalg import op_db

    (info,) = (info for info in op_db if info.name == f"linalg.{name}")
    samples = list(info.sample_inputs(device, dtype, requires_grad=requires_grad))
    assert samples
    return info, samples


def check(name, a, result, options):
    arrays = [x.numpy(force=True) for x in parts(result)]
    if name.startswith("eig"):
        a = hermitian(a, options["UPLO"])
    if name.endswith(("vals", "valsh")):
        expected = getattr(np.linalg, name)(a.astype(complex))
        assert_near(arrays[0][..., None], expected[..., None], np.linalg.norm(expected, axis=-1), a)
    else:
        {"eigh": assert_eigh, "svd": assert_svd, "qr": assert_qr}[name](a, arrays)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_results(device, name, dtype):
    info, samples = info_and_samples(name, device, dtype, False)
    with orthon.torch.patch():
        for sample in samples:
            for function in info.op, getattr(orthon, name):
                result = function(sample.input, *sample.args, **sample.kwargs)
                check(name, sample.input.numpy(force=True), result, sample.kwargs)


@pytest.mark.long
@pytest.mark.parametrize("through", ["orthon", "patch"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_derivatives(device, name, dtype, through):
    info, samples = info_and_samples(name, device, dtype, True)
    operator = info.op if through == "patch" else getattr(orthon, name)
    with orthon.torch.patch():
        for sample in samples:

            def function(a, sample=sample):
                return sample.output_process_fn_grad(
                    info.gradcheck_wrapper(operator, a, *sample.args, **sample.kwargs)
                )

            assert torch.autograd.gradcheck(function, sample.input, check_forward_ad=True, fast_mode=True)
            assert torch.autograd.gradgradcheck(function, sample.input, fast_mode=True)
