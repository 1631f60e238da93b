from torch import load as read


def restore(model, path):
    model.load_state_dict(read(path))
