# Training, and then the default vocabulary of everyday scenes and the calibration.
# fmt: off
stages = dict(pretrain=dict(), publish=dict(type='PublishStage', publishing=dict(classes=[
    'person', 'man', 'woman', 'child', 'hair', 'hand', 'hat', 'helmet', 'glasses', 'sunglasses',
    'shirt', 'jacket', 'coat', 'dress', 'tie', 'pants', 'jeans', 'shorts', 'skirt', 'shoe',
    'boot', 'glove', 'watch', 'bag', 'backpack', 'suitcase', 'umbrella', 'dog', 'cat', 'horse',
    'cow', 'sheep', 'elephant', 'giraffe', 'zebra', 'bear', 'bird', 'tail', 'wing', 'car', 'bus',
    'truck', 'van', 'train', 'airplane', 'boat', 'bicycle', 'motorcycle', 'cart', 'wheel',
    'license plate', 'street', 'sidewalk', 'railroad track', 'bridge', 'building', 'room',
    'tower', 'roof', 'window', 'door', 'fence', 'pole', 'sign', 'flag', 'traffic light',
    'fire hydrant', 'bench', 'trash can', 'sky', 'mountain', 'tree', 'bush', 'grass', 'flower',
    'plant', 'rock', 'sand', 'snow', 'water', 'table', 'desk', 'chair', 'sofa', 'bed', 'pillow',
    'blanket', 'shelf', 'cabinet', 'counter', 'floor', 'rug', 'curtain', 'mirror', 'picture frame',
    'lamp', 'clock', 'vase', 'basket', 'box', 'book', 'paper', 'sink', 'faucet', 'toilet',
    'bathtub', 'towel', 'stove', 'oven', 'microwave', 'refrigerator', 'pot', 'plate', 'bowl',
    'cup', 'wine glass', 'bottle', 'fork', 'knife', 'spoon', 'pizza', 'sandwich', 'cake', 'donut',
    'bread', 'banana', 'apple', 'orange', 'broccoli', 'carrot', 'laptop', 'monitor', 'television',
    'keyboard', 'computer mouse', 'phone', 'remote control', 'camera', 'teddy bear', 'guitar',
    'ball', 'kite', 'frisbee', 'skateboard', 'surfboard', 'skis', 'snowboard', 'tennis racket',
    'baseball bat',
], predicates=[
    'on', 'in', 'has', 'wearing', 'holding', 'carrying', 'riding', 'sitting on', 'sitting at',
    'standing on', 'walking on', 'lying on', 'parked on', 'hanging from', 'attached to',
    'covering', 'eating', 'using', 'looking at', 'reading', 'flying', 'pulling', 'above', 'under',
    'behind', 'in front of', 'next to',
], photos='photos/val.json')))
