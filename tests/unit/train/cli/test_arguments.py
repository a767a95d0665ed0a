import pytest

from train.cli.arguments import build_training_config
from train.cli.parser import build_parser


def parse_config(arguments, class_count=4):
    args = build_parser().parse_args(["fit", "manifest.csv", *arguments.split()])
    return build_training_config(args, class_count)


def test_each_flag_sets_its_hyperparameter():
    config = parse_config(
        "--encoder e --size 96 --no-pretrained --samples 5 --batch 3 --rate 0.5 --drop-path 0.1 "
        "--freeze-stride 8"
    )
    assert (config.encoder, config.input_size, config.pretrained) == ("e", 96, False)
    assert (config.sample_count, config.batch_size, config.learning_rate) == (5, 3, 0.5)
    assert (config.drop_path_rate, config.frozen_stride) == (0.1, 8)


@pytest.mark.parametrize(("class_count", "epochs"), [(2, (7, 10)), (3, (13, 12))])
def test_paper_preset_has_the_papers_schedule(class_count, epochs):
    config = parse_config("--preset paper", class_count)
    assert (config.epochs, config.batch_size, config.input_size) == (epochs, 4, 400)


@pytest.mark.parametrize(
    "arguments",
    [
        "--rate 0",
        "--rate nan",
        "--drop-path 1",
        "--lesions 1.5",
        "--source-prior 2",
        "--seed=-1",
        "--size 8",
        "--batch 0",
        "--source-weight a=-1",
        "--source-weight a=inf",
        "--source-weight 2",
    ],
)
def test_number_out_of_range_is_a_usage_error(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_config(arguments)
    assert "is not" in capsys.readouterr().err
