"""docs/metrics.md in plain loops, to hold the fast code to."""

from dataclasses import replace
from statistics import mean


def iou(a, b):
    def area(box):
        return max(box[2] - box[0] + 1, 0) * max(box[3] - box[1] + 1, 0)

    shared = area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])
    return shared / (area(a) + area(b) - shared)


def enclose(a, b):
    return [min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])]


def triplets(graph):
    boxes, labels = graph.boxes.tolist(), graph.labels.tolist()
    return [
        dict(pair=(s, o), labels=(labels[s], labels[o], p), boxes=(boxes[s], boxes[o]), score=score)
        for (s, o, p), score in zip(graph.relations.tolist(), graph.relation_scores, strict=True)
    ]


def best(graph, per_pair, k):
    kept = []
    for triplet in sorted(triplets(graph), key=lambda t: -t['score']):
        rivals = [other['labels'] for other in kept if other['pair'] == triplet['pair']]
        if len(rivals) < per_pair and triplet['labels'] not in rivals:
            kept.append(triplet)
    return kept[:k]


def overlap(a, b, phrase=False):
    if a['labels'] != b['labels']:
        return -1
    if phrase:
        return iou(enclose(*a['boxes']), enclose(*b['boxes']))
    return min(map(iou, a['boxes'], b['boxes'], strict=True))


def hits(truth, kept):
    return [(t['labels'], any(overlap(t, p) >= 0.5 for p in kept)) for t in triplets(truth)]


def recall(images, wanted):
    own = [[hit for labels, hit in image if wanted(labels)] for image in images]
    return 100 * mean(mean(image) for image in own if image) if any(own) else None


def weighted_ap(cases, phrase):
    total, result = sum(len(truth.relations) for truth, _ in cases), 0
    for predicate in {p for truth, _ in cases for p in truth.relations[:, 2]}:
        outcomes = []
        for truth, prediction in cases:
            taken = set()
            for triplet in best(prediction, 2, 100):
                if triplet['labels'][2] == predicate and triplet['score'] > 1e-5:
                    overlaps = [overlap(triplet, true, phrase) for true in triplets(truth)]
                    closest = overlaps.index(max(overlaps))
                    hit = overlaps[closest] > 0.5 and closest not in taken
                    taken |= {closest} if hit else set()
                    outcomes.append((triplet['score'], hit))
        found = [hit for _, hit in sorted(outcomes, reverse=True)]
        precisions = [sum(found[: i + 1]) / (i + 1) for i in range(len(found))]
        count = sum((truth.relations[:, 2] == predicate).sum() for truth, _ in cases)
        ap = sum(max(precisions[i:]) / count for i, hit in enumerate(found) if hit)
        result += 100 * ap * count / total
    return result


def vrd_scores(cases, predicates):
    def taken(true, kept, closeness):
        free = list(true)
        for triplet in kept:
            closest = max(free, key=lambda t: closeness(triplet, t), default=None)
            if closest and closeness(triplet, closest) >= 0.5:
                free.remove(closest)
        return len(true) - len(free)

    def on_related_pairs(truth, given):
        related = {t['pair'] for t in triplets(truth)}
        rows = [t['pair'] in related for t in triplets(given)]
        return replace(
            given, relations=given.relations[rows], relation_scores=given.relation_scores[rows]
        )

    tasks = {
        'pred': lambda a, b: (a['pair'], a['labels'][2]) == (b['pair'], b['labels'][2]),
        'phrase': lambda a, b: overlap(a, b, phrase=True),
        'rel': overlap,
    }
    result, total = {}, sum(len(truth.relations) for truth, _ in cases)
    for task, closeness in tasks.items():
        for prefix, per_pair in (('', 1), ('ng-', predicates)):
            found = {50: 0, 100: 0}
            for truth, own in cases:
                own = on_related_pairs(truth, own.given_pairs) if task == 'pred' else own
                kept = best(own, per_pair, 100)
                for k in found:
                    found[k] += taken(triplets(truth), kept[:k], closeness)
            result |= {f'vrd-{task}-{prefix}R@{k}': 100 * n / total for k, n in found.items()}
    return result


def scores(cases, predicates, seen):
    cases = [case for case in cases if len(case[0].relations)]
    result = {}
    for k in (20, 50, 100):
        for prefix, per_pair in (('', 1), ('ng-', predicates)):
            images = [hits(truth, best(prediction, per_pair, k)) for truth, prediction in cases]
            result[f'{prefix}R@{k}'] = recall(images, lambda labels: True)
            result[f'{prefix}mR@{k}'] = mean(
                recall(images, lambda labels, p=p: labels[2] == p) or 0 for p in range(predicates)
            )
            if not prefix:
                result[f'zR@{k}'] = recall(images, lambda labels: labels not in seen)
    pooled = [hit for truth, pred in cases for _, hit in hits(truth, best(pred, 2, 50))]
    result['oi-R@50'] = 100 * mean(pooled)
    return result | {'wmAP_rel': weighted_ap(cases, False), 'wmAP_phr': weighted_ap(cases, True)}
