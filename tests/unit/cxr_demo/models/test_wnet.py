from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from cxr_demo.models.wnet import WNet
from tests.support.models import SIZE, make_model_config, make_network
from train.config import create_paper_config
from train.engine.initialization import build_model_config

IMAGES = torch.rand(2, 1, SIZE, SIZE, generator=torch.Generator().manual_seed(0))


def make_paper_wnet(image_size):
    config = build_model_config("wnet", create_paper_config(2), ["covid", "normal"], [], image_size)
    stages = [stage.model_copy(update={"input_size": image_size}) for stage in config.stages]
    return WNet(config.model_copy(update={"stages": stages}))


def make_linked_wnet(encoder="test_resnet"):
    network = make_network(make_model_config(encoder=encoder))
    torch.nn.init.normal_(network.second_stage.link.projection.weight)
    return network


def test_logits_come_from_the_second_stage_alone():
    output = make_network(make_model_config())(IMAGES)
    assert torch.equal(output.logits, output.second_stage.logits)
    assert not torch.allclose(output.logits, output.first_stage.logits)


@pytest.mark.parametrize("encoder", ["test_resnet", "test_convnext", "test_efficientnet"])
def test_first_decoder_features_enter_the_second_encoder(encoder):
    network = make_linked_wnet(encoder)
    output = network(IMAGES)
    deepest_features = []
    network.second_stage.encoder.register_forward_hook(
        lambda module, inputs, features: deepest_features.append(features[-1])
    )
    features = output.first_stage.decoder_features
    for scale in (1, 0):
        network.second_stage(IMAGES, output.first_stage.lung_logits, scale * features)
    assert not torch.allclose(*deepest_features)


def test_new_link_leaves_the_second_encoder_unchanged():
    network = make_network(make_model_config())
    first = network.first_stage(IMAGES)
    linked, unlinked = (
        network.second_stage(IMAGES, first.lung_logits, scale * first.decoder_features).logits
        for scale in (1, 0)
    )
    assert torch.equal(linked, unlinked)


def test_forward_is_thread_safe():
    network, batches = make_linked_wnet(), torch.rand(12, 1, 1, SIZE, SIZE)
    expected = [network(batch).logits for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        actual = [output.logits for output in pool.map(network, batches)]
    torch.testing.assert_close(actual, expected)


def test_paper_preset_has_the_shapes_of_section_3_2():
    shapes = []
    with torch.device("meta"):
        network = make_paper_wnet(400)
        for stage in (network.first_stage, network.second_stage):
            for level in (*stage.encoder.levels, *stage.decoder.blocks):
                level.register_forward_hook(lambda _, __, out: shapes.append(tuple(out.shape[1:3])))
        assert network(torch.empty(4, 1, 400, 400)).logits.shape == (4, 2)
    encoder_shapes = [(32, 400), (64, 200), (128, 100), (256, 50)]
    assert shapes == [*encoder_shapes, (512, 25), *reversed(encoder_shapes)] * 2


def test_paper_preset_pools_the_first_decoder_output_and_trains_end_to_end():
    network, tensors = make_paper_wnet(32), {}
    network.first_stage.decoder.blocks[-1].register_forward_hook(
        lambda _, inputs, output: tensors.update(decoder_output=output)
    )
    pooling = network.second_stage.encoder.levels[1][0]
    pooling.register_forward_hook(lambda _, inputs, output: tensors.update(pooled=inputs[0]))
    network(IMAGES).logits[:, 0].sum().backward()
    assert isinstance(pooling, torch.nn.MaxPool2d)
    assert torch.equal(tensors["pooled"], tensors["decoder_output"])
    first_convolution = next(network.first_stage.encoder.parameters())
    assert first_convolution.grad.abs().sum() > 0
