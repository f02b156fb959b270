"""The keys that lead to each picture. Run it through make.sh."""

import sys
import tempfile
from pathlib import Path

from PIL import Image
from terminal import DARK, LIGHT, Terminal

HERE = Path(__file__).parent
ENTER, DOWN = "\r", "j"
ROOMY = (100, 34)
HOME = tempfile.TemporaryDirectory()


def whylag(*arguments, size=(80, 24), **variables):
    terminal = Terminal([sys.argv[1], *arguments], size, HOME=HOME.name, **variables)
    terminal.wait_for("q quit")
    return terminal


def few_colours(picture):
    return picture.quantize(96, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)


def save(name, terminal, theme=DARK):
    few_colours(terminal.picture(theme)).save(HERE / f"{name}.png", optimize=True)


def go_down_to(terminal, row):
    for _ in range(30):
        if any("▶" in line and row in line for line in terminal.screen.display):
            return
        yield terminal.press(DOWN)
    raise SystemExit(f"no row `{row}`:\n{terminal.text()}")


def choose(terminal, row, then):
    list(go_down_to(terminal, row))
    terminal.press(ENTER, then)


def screens():
    with whylag("--demo") as terminal:
        save("groups", terminal)
        choose(terminal, "checkout", "PARTITIONS")
        save("group", terminal)
        save("light", terminal, LIGHT)
        for name, key, then in [("help", "?", "Keys"), ("what-if", "?4", "TODAY"), ("finding", ENTER, "Evidence")]:
            terminal.press(key, then)
            save(name, terminal)
    with whylag("--demo", size=(150, 28)) as terminal:
        save("wide", terminal)
    with whylag("--demo=hot-partition") as terminal:
        terminal.press("2", "OWNER")
        save("partitions", terminal)
        terminal.press("t", "Traffic by partition")
        save("topic", terminal)
    with whylag("--demo") as terminal:
        terminal.press("t", "TRAFFIC")
        save("topics", terminal)
    with whylag("--demo=rebalance-storm", size=ROOMY) as terminal:
        terminal.press("3{{[", "PAUSED")
        save("timeline", terminal)
    with whylag("--demo=range-skew", NO_COLOR="1", LANG="C") as terminal:
        save("ascii", terminal)


def lab():
    with whylag("lab", "start", "range-skew", size=ROOMY) as terminal:
        terminal.press(ENTER)
        save("lab", terminal)
        terminal.press("A", "choose")
        choose(terminal, "cooperative-sticky", "")
        terminal.press("FF4", "shrinking")
        terminal.wait_for("clears 1m")
        save("did-it-work", terminal)


def tour():
    frames = []
    with whylag("--demo") as terminal:

        def hold(seconds):
            frames.append((few_colours(terminal.picture()), int(seconds * 1000)))

        hold(2.5)
        for _ in go_down_to(terminal, "checkout"):
            hold(1)
        for key, seconds in [(ENTER, 4), ("3", 2), ("{{{", 0.7), ("{{{", 1.2), (" 4", 3), ("0++", 2.5), (ENTER, 4)]:
            terminal.press(key)
            hold(seconds)
    pictures, durations = zip(*frames)
    pictures[0].save(HERE / "tour.gif", save_all=True, append_images=pictures[1:], duration=durations, loop=0)


screens()
lab()
tour()
