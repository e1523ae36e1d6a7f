"""What is timed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Inputs:
    """One file, or a folder of them when there are several sizes."""

    name: str
    suffix: str
    sizes: tuple[tuple[int, int], ...]  # width, height
    bits: int = 8
    grey: bool = False
    pages: int = 1

    @property
    def file_name(self) -> str:
        return self.name + self.suffix if len(self.sizes) == 1 else self.name


@dataclass(frozen=True)
class Job:
    summary: str
    inputs: Inputs
    model: str = "fast"
    # Our arguments, with {input} and {output} in them, for a job other than denoising. Peers sit such a job out.
    arguments: tuple[str, ...] = ()


TWELVE_MP = ((4000, 3000),)
PHOTO = Inputs("photo", ".jpg", TWELVE_MP)
SMALL = Inputs("small", ".jpg", ((640, 480),))
TEST_SET = Inputs("set", ".png", ((481, 321), (321, 481)) * 50)
NOISE = ("--noise", "gaussian:25")

JOBS = {
    "photo": Job("one 12 MP JPEG", PHOTO),
    "folder": Job(
        "twelve 2 MP JPEGs of different sizes",
        Inputs("folder", ".jpg", tuple((width, 2_000_000 // width) for width in range(1150, 1990, 71))),
    ),
    "startup": Job("one 640 x 480 JPEG", SMALL),
    "huge": Job("one 120 MP JPEG", Inputs("huge", ".jpg", ((12650, 9487),))),
    "hwformer": Job("one 12 MP JPEG, hwformer", PHOTO, "hwformer"),
    "dmet": Job("one 12 MP JPEG, dmet", PHOTO, "dmet"),
    "png8": Job("one 12 MP PNG, 8-bit", Inputs("png8", ".png", TWELVE_MP)),
    "png16": Job("one 12 MP PNG, 16-bit", Inputs("png16", ".png", TWELVE_MP, bits=16)),
    "stack": Job("a 16-bit TIFF of 48 x 512 x 512", Inputs("stack", ".tif", ((512, 512),), 16, grey=True, pages=48)),
    "grey": Job("one 12 MP grey JPEG", Inputs("grey", ".jpg", TWELVE_MP, grey=True)),
    "thumbnails": Job(
        "2,000 JPEGs of about 128 x 96",
        Inputs("thumbnails", ".jpg", tuple((128, 72 + index % 57) for index in range(2000))),
    ),
    "synth-noise": Job(
        "synth-noise on 100 PNGs of 481 x 321", TEST_SET, arguments=("synth-noise", "{input}", "-o", "{output}", *NOISE)
    ),
    "eval": Job("eval on 100 PNGs of 481 x 321", TEST_SET, arguments=("eval", "{input}", *NOISE, "--json", "{output}")),
    "report": Job("the same with a report", TEST_SET, arguments=("eval", "{input}", *NOISE, "--report", "{output}")),
    "train": Job("100 steps of train", TEST_SET, arguments=("train", "{input}", "-o", "{output}", "--steps", "100")),
}
