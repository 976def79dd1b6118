"""Drawing one synthetic scene with its true scene graph.

Predicates are long-tailed. Boxes and labels decide 'on', 'next to', 'under' and 'in'. Only pixels
tell 'in front of' from 'behind', 'tied to' from 'above', and 'lights' from 'above'.
"""

import random
from dataclasses import dataclass, field

from PIL import Image, ImageDraw

WIDTH, HEIGHT, FLOOR = 320, 240, 205
# Colour, width and height of each class.
LOOKS = {
    'table': ((140, 90, 45), 125, 62),
    'crate': ((225, 160, 70), 46, 42),
    'ball': ((215, 45, 45), 28, 28),
    'cup': ((50, 110, 220), 20, 26),
    'book': ((130, 60, 170), 34, 14),
    'plant': ((45, 155, 70), 34, 56),
    'lamp': ((70, 75, 85), 40, 34),
    'balloon': ((240, 110, 180), 28, 34),
}
CLASSES = tuple(LOOKS)
PREDICATES = ('on', 'next to', 'above', 'under', 'in front of', 'behind', 'lights', 'tied to', 'in')
Box = tuple[int, int, int, int]


@dataclass
class Scene:
    """Objects are (class, box), back to front; relations are (subject, object, predicate)."""

    rng: random.Random
    image: Image.Image
    objects: list[tuple[str, Box]] = field(default_factory=list)
    relations: list[tuple[int, int, str]] = field(default_factory=list)

    def add(self, name: str, x: float, bottom: float, scale: float = 1) -> int:
        """Draw an object centred on ``x``; return its index."""
        colour, width, height = LOOKS[name]
        scale *= self.rng.uniform(0.9, 1.1)
        half = width * scale / 2
        box = round(x - half), round(bottom - height * scale), round(x + half), round(bottom)
        _draw(
            ImageDraw.Draw(self.image), name, box, [c + self.rng.randint(-15, 15) for c in colour]
        )
        self.objects.append((name, box))
        return len(self.objects) - 1

    def put(self, name: str, x: float, bottom: float, predicate: str, target: int) -> int:
        """Add an object that is the subject of one relation."""
        index = self.add(name, x, bottom)
        self.relations.append((index, target, predicate))
        return index


def draw_scene(rng: random.Random) -> Scene:
    """Draw a random 320x240 scene of a table, a crate and the objects around them."""
    image = Image.new('RGB', (WIDTH, HEIGHT), tuple(rng.randint(205, 235) for _ in range(3)))
    ImageDraw.Draw(image).rectangle((0, FLOOR - 12, WIDTH, HEIGHT), (175, 170, 160))
    scene = Scene(rng, image)
    table_x, other_x = rng.uniform(80, 115), rng.uniform(230, 270)
    if rng.random() < 0.5:
        table_x, other_x = WIDTH - table_x, WIDTH - other_x
    table = _draw_table(scene, table_x)
    _draw_floor(scene, other_x, table)
    return scene


def _draw_table(scene: Scene, x: float) -> int:
    rng = scene.rng
    table = scene.add('table', x, FLOOR)
    top = scene.objects[table][1][1]
    if rng.random() < 0.4:
        lit, bottom = rng.random() < 0.35, rng.uniform(40, 55)
        if lit:
            cone = [(x - 20, bottom - 6), (x + 20, bottom - 6), (x + 60, top), (x - 60, top)]
            ImageDraw.Draw(scene.image).polygon(cone, (255, 240, 110))
        scene.put('lamp', x, bottom, 'lights' if lit else 'above', table)
    for slot in rng.sample([-38, 0, 38], rng.randint(1, 3)):
        scene.put(rng.choice(['cup', 'book', 'ball', 'plant']), x + slot, top + 3, 'on', table)
    if rng.random() < 0.25:
        scene.put(rng.choice(['ball', 'book']), x + rng.uniform(-25, 25), FLOOR, 'under', table)
    return table


def _draw_floor(scene: Scene, x: float, table: int) -> None:
    rng = scene.rng
    crate = scene.put('crate', x, FLOOR, 'next to', table)
    top = scene.objects[crate][1][1]
    chance = rng.random()
    if chance < 0.35:
        ball = scene.add('ball', x + rng.choice([-18, 18]), FLOOR, scale=1.3)
        hidden = rng.random() < 0.45
        if hidden:
            _draw(ImageDraw.Draw(scene.image), 'crate', scene.objects[crate][1], LOOKS['crate'][0])
        scene.relations.append((ball, crate, 'behind' if hidden else 'in front of'))
    elif chance < 0.42:
        scene.put('cup', x, FLOOR - 6, 'in', crate)
    elif chance < 0.65:
        scene.put(rng.choice(['book', 'plant']), x, top + 3, 'on', crate)
    if rng.random() < 0.35:
        tied, bottom = rng.random() < 0.35, rng.uniform(60, 95)
        if tied:
            ImageDraw.Draw(scene.image).line((x, bottom, x, top), (20, 20, 20), 4)
        scene.put('balloon', x, bottom, 'tied to' if tied else 'above', crate)


def _draw(draw: ImageDraw.ImageDraw, name: str, box: Box, rgb: list[int] | tuple[int, ...]) -> None:
    x1, y1, x2, y2 = box
    middle, colour = (x1 + x2) / 2, tuple(rgb)
    if name == 'table':
        for part in ((x1, y1, x2, y1 + 9), (x1 + 4, y1, x1 + 12, y2), (x2 - 12, y1, x2 - 4, y2)):
            draw.rectangle(part, colour)
    elif name in ('ball', 'balloon'):
        draw.ellipse(box, colour)
    elif name == 'plant':
        draw.polygon([(middle, y1), (x1, y2 - 14), (x2, y2 - 14)], colour)
        draw.rectangle((middle - 8, y2 - 14, middle + 8, y2), (170, 95, 70))
    elif name == 'lamp':
        draw.line((middle, 0, middle, y1), colour, 2)
        draw.polygon([(middle - 6, y1), (middle + 6, y1), (x2, y2 - 6), (x1, y2 - 6)], colour)
    elif name == 'cup':
        draw.polygon([(x1, y1), (x2, y1), (x2 - 4, y2), (x1 + 4, y2)], colour)
    else:
        draw.rectangle(box, colour, outline=(90, 60, 30))
