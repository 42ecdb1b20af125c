"""A one-weight edit, by which tests tell whose work a window or a file holds."""


def type_weight(user, text):
    user.press("K")
    user.type(f"{text}\n")
    user.press("Esc")


def weight(scene):
    return scene.document.bank.kernel[0, 0, 0]
