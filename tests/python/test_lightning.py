import pytest

import dlpk

torch = pytest.importorskip("torch")
lightning = pytest.importorskip("lightning")

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
STEPS = 4


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained.append(batch["index"].tolist())
        return self.weight * batch["image"].mean()

    def validation_step(self, batch):
        if not self.trainer.sanity_checking:
            self.validated += batch["index"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def training_loader(pack):
    return dlpk.torch.Loader(pack, 26, shuffle=True, pipeline="to_float")


def fit(pack, checkpoints=None, resume_from=None):
    model = Recorder()
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=3,
        logger=False,
        callbacks=checkpoints,
        enable_checkpointing=bool(checkpoints),
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, training_loader(pack), dlpk.torch.Loader(pack, 26), ckpt_path=resume_from)
    return model


@pytest.fixture(scope="module")
def whole_run(pack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    saver = lightning.pytorch.callbacks.ModelCheckpoint
    checkpoints = [
        saver(folder, "{step}", every_n_train_steps=1, save_top_k=-1),
        saver(folder, "{epoch}", save_top_k=-1),
    ]
    return fit(pack, checkpoints), folder


def test_lightning_trains_on_each_epoch_and_validates_on_everything(pack, whole_run):
    model, _ = whole_run
    loader = training_loader(pack)
    assert model.trained == [batch["index"].tolist() for _ in range(3) for batch in loader]
    assert model.validated == list(range(103)) * 3


@pytest.mark.parametrize(
    ("name", "done"),
    [
        *((f"step={step}", step) for step in range(1, 2 * STEPS + 1)),
        ("epoch=0", STEPS),
        ("epoch=1", 2 * STEPS),
    ],
)
def test_lightning_resumes_exactly_from_any_checkpoint(pack, whole_run, name, done):
    model, folder = whole_run
    assert fit(pack, resume_from=folder / f"{name}.ckpt").trained == model.trained[done:]
