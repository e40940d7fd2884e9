import pytest
import torch

from negenv.strategies.batching.layout import BatchLayout, Blocks


@pytest.mark.parametrize(
    ("weights", "num_envs", "use_blocks", "expected_blocks"),
    [
        pytest.param([3, 1], 255, None, None, id="small batch"),
        pytest.param([999, 1], 1000, None, None, id="block below two rows"),
        pytest.param([3, 1], 4096, False, None, id="blocks disabled"),
        pytest.param([1, 1, 1], 9, True, Blocks((0, 3, 6, 9)), id="required blocks are exact"),
        pytest.param([1, 1, 1], 1024, None, Blocks((0, 352, 688, 1024)), id="multiples of 16"),
        pytest.param([1, 24], 300, None, Blocks((0, 12, 300)), id="rounding would distort"),
        pytest.param([1, 511], 4096, None, Blocks((0, 8, 4096)), id="small block limits the unit"),
    ],
)
def test_layout(weights, num_envs, use_blocks, expected_blocks):
    assert BatchLayout.from_weights(weights, num_envs, use_blocks).blocks == expected_blocks


def test_edges_scale_to_a_tile():
    blocks = Blocks.from_sizes([256, 800])
    assert blocks.scale_edges(1056) == (0, 256, 1056)
    assert blocks.scale_edges(528) == (0, 128, 528)


@pytest.mark.parametrize(("use_blocks", "expected_thresholds"), [(True, [2, 4]), (False, [0.25, 0.5])])
def test_thresholds_are_rows_with_blocks_and_quantiles_without(use_blocks, expected_thresholds):
    layout = BatchLayout.from_weights([1, 1, 2], 8, use_blocks)
    assert layout.make_thresholds(torch.device("cpu")).flatten().tolist() == expected_thresholds
