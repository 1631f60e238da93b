import torch
import zoo

model = zoo.build("deep")
model(torch.ones(2)).backward()
