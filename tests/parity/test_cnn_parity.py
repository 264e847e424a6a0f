"""The convolutional network for Fashion-MNIST learns, and learns alike from Python and C#."""

from data_parallel import FIRST_LR, network
from dotnet_programs import command, output
from fashion_mnist import source
from test_parity import write_stand_in

import headrace as hr


def test_the_csharp_example_learns_with_pythons_losses(build_dir, tmp_path):
    """On a stand-in, since the real data takes a minute. The last line is the speed."""
    folder = write_stand_in(tmp_path)
    *losses, accuracy, _ = output([*command("FashionCnn"), folder, "2"], build_dir).splitlines()
    trainer = hr.Trainer(hr.Model(network()), hr.Adam())
    feeder = hr.Feeder(source(folder, "train"), batch_size=64, shuffle=True)
    for epoch, lr in (1, FIRST_LR), (2, FIRST_LR / 2):
        trainer.lr = lr
        assert losses[epoch - 1] == f"epoch {epoch} loss {trainer.fit(feeder)[0]:.4f}"
    scores = trainer.evaluate(hr.Feeder(source(folder, "t10k"), batch_size=64), ["accuracy"])
    assert accuracy == f"test accuracy {scores['accuracy']:.4f}"
    assert scores["accuracy"] > 0.95
