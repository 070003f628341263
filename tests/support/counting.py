"""What the library did meanwhile, in this process."""

import headrace as hr


def counted(field, action):
    before = hr.stats()[field]
    action()
    return hr.stats()[field] - before


def decoded(array, selection):
    return counted("bytes_decoded", lambda: array[selection])
