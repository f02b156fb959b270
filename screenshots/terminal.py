"""Runs a program in a pseudo-terminal, and draws its screen as a picture."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

import pyte
from PIL import Image, ImageDraw, ImageFont

DARK = ("#16181d", "#dcdfe4")
LIGHT = ("#ffffff", "#24292f")
WIDTH, HEIGHT, MARGIN = 12, 24, 16
FONTS = [ImageFont.truetype(f"DejaVuSansMono{face}.ttf", 20) for face in ("", "-Bold")]

# A terminal draws these itself so that they join up, and so do we.
BLOCKS = "▁▂▃▄▅▆▇█"
RULES = {"─": "lr", "│": "ud", "└": "ur", "┤": "udl", "━": "lr"}
CORNERS = {"╭": (1, 1, 180), "╮": (-1, 1, 270), "╯": (-1, -1, 0), "╰": (1, -1, 90)}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


class Terminal:
    def __init__(self, command, size=(80, 24), **variables):
        self.screen = pyte.Screen(*size)
        self.stream = pyte.ByteStream(self.screen)
        self.pty, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.process = subprocess.Popen(
            command,
            stdin=child,
            stdout=child,
            stderr=child,
            env={"TERM": "xterm-256color", "LANG": "C.UTF-8", **variables},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        os.close(self.pty)

    def text(self):
        return "\n".join(self.screen.display)

    def settle(self):
        while select.select([self.pty], [], [], 0.15)[0]:
            self.stream.feed(os.read(self.pty, 1 << 16))

    def wait_for(self, words):
        deadline = time.monotonic() + 30
        self.settle()
        while words not in self.text():
            if time.monotonic() > deadline:
                raise SystemExit(f"`{words}` never appeared:\n{self.text()}")
            self.settle()

    def press(self, keys, then=""):
        os.write(self.pty, keys.encode())
        self.wait_for(then)

    def picture(self, theme=DARK):
        size = (self.screen.columns * WIDTH + 2 * MARGIN, self.screen.lines * HEIGHT + 2 * MARGIN)
        image = Image.new("RGB", size, theme[0])
        draw = ImageDraw.Draw(image, "RGBA")
        for row in range(self.screen.lines):
            for column in reversed(range(self.screen.columns)):
                cell = self.screen.buffer[row][column]
                draw_cell(draw, MARGIN + column * WIDTH, MARGIN + row * HEIGHT, cell, theme)
        return image


def draw_cell(draw, x, y, cell, theme):
    paper, ink = theme[0], theme[1] if cell.fg == "default" else f"#{cell.fg}"
    right, bottom, middle_x, middle_y = x + WIDTH - 1, y + HEIGHT - 1, x + WIDTH // 2, y + HEIGHT // 2
    if cell.reverse:
        draw.rectangle((x, y, right, bottom), ink)
        ink = paper
    symbol = cell.data
    if not symbol.strip():
        return
    if symbol in BLOCKS:
        draw.rectangle((x, y + HEIGHT - HEIGHT * (BLOCKS.index(symbol) + 1) // 8, right, bottom), ink)
    elif symbol == "▒":
        draw.rectangle((x, y, right, bottom), f"{ink}80")
    elif symbol in RULES:
        ends = {"l": (x, middle_y), "r": (right, middle_y), "u": (middle_x, y), "d": (middle_x, bottom)}
        for way in RULES[symbol]:
            draw.line((middle_x, middle_y, *ends[way]), ink, 3 if symbol == "━" else 1)
    elif symbol in CORNERS:
        across, down, angle = CORNERS[symbol]
        radius = WIDTH // 2
        hub_x, hub_y = middle_x + across * radius, middle_y + down * radius
        draw.arc((hub_x - radius, hub_y - radius, hub_x + radius, hub_y + radius), angle, angle + 90, ink)
        draw.line((middle_x, hub_y, middle_x, bottom if down > 0 else y), ink)
    elif "\u2800" <= symbol <= "\u28ff":
        for bit, (across, down) in enumerate(BRAILLE_DOTS):
            if ord(symbol) >> bit & 1:
                left, top = x + 1 + across * WIDTH // 2, y + 1 + down * HEIGHT // 4
                draw.ellipse((left, top, left + 3, top + 3), ink)
    else:
        draw.text((x, y), symbol, ink, FONTS[cell.bold])
