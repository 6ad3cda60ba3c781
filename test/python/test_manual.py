"""The scripts in the manual run."""

import re

import pytest
from launching import HERE, output_of, run, tenon_run


def blocks_of(page):
    return re.findall(r"^```python\n(.*?)^```", (HERE.parents[1] / "docs" / page).read_text(), re.M | re.S)


def test_the_blocks_of_the_python_page_run_as_one_script():
    output = output_of(run(*tenon_run(2), "-c", "".join(blocks_of("python.md"))))
    assert output == "[3. 3. 3.] ['rank 0', 'rank 1'] [2]\n"


@pytest.mark.parametrize("page", ["pytorch.md", "paced-training.md"])
def test_the_first_script_of_a_pytorch_page_trains(page):
    ending = "print('trained', all(one.grad is not None for one in model.parameters()))"
    assert output_of(run(*tenon_run(2), "-c", blocks_of(page)[0] + ending)).count("trained True") == 2
