def saliency(model, x):
    model.eval()
    x = x.clone().requires_grad_()
    out, _ = model(x)
    out.sum().backward()
    return x.grad.abs().sum()
