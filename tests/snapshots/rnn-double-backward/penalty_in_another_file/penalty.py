from torch.autograd import grad


def slope_penalty(critic, x):
    x = x.clone().requires_grad_()
    scores, _ = critic(x)
    (slope,) = grad(scores.sum(), x, create_graph=True)
    return slope.square().mean()
