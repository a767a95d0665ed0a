import torch

from tests.support.models import make_model_config, make_network
from train.engine.initialization import transfer_weights


def test_output_rows_are_transferred_by_name():
    source_config = make_model_config("unet", findings=["edema", "effusion"], factored_head=False)
    config = make_model_config("unet", ["normal", "other", "new", "covid"], ["effusion"])
    source, target = make_network(source_config, seed=0), make_network(config, seed=1)
    new_row = target.classification_head.linear.weight[1].clone()
    transfer_weights(target, config, source.state_dict(), source_config)
    covid_row, _, other_row, _ = source.classification_head.linear.weight
    expected = torch.stack([other_row, new_row, covid_row])
    assert torch.equal(target.classification_head.linear.weight, expected)
    assert torch.equal(target.findings_head[1].weight, source.findings_head[1].weight[1:])
    assert torch.equal(next(target.encoder.parameters()), next(source.encoder.parameters()))
