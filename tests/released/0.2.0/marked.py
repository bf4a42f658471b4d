from ropeproof.theory import CustomTask

LETTERS = ["a", "b", "c", "d"]


def draw(rng, n):
    tokens, place = [*rng.choice(LETTERS, n - 1), "?"], rng.integers(n - 6, n - 1)
    tokens[place] = tokens[place].upper()
    return tokens, place


task = CustomTask("marked", vocabulary=[*LETTERS, *"ABCD?"], length=6, draw=draw)
