from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.reporting import layers
from tests.support.stub_results import IMAGE_SIZE, LESION_BOX, create_result


def test_default_layers_show_each_models_own_class():
    result = create_result((0.8, 0.1, 0.05, 0.05), (0.05, 0.05, 0.1, 0.8))
    unet_layer, wnet_layer = layers.create_default_layers(result, DEFAULT_CLASSES).values()
    assert (unet_layer.caption, wnet_layer.caption) == (
        "Grad-CAM for COVID-19",
        "Grad-CAM for Normal",
    )
    assert unet_layer.gradient != wnet_layer.gradient


def test_boxes_are_converted_to_image_pixels():
    assert layers.format_box_path([LESION_BOX], IMAGE_SIZE) == (
        "M100.0,50.0 200.0,50.0 200.0,150.0 100.0,150.0Z"
    )
    assert layers.format_view_box(LESION_BOX, IMAGE_SIZE) == "100.0 50.0 100.0 100.0"
