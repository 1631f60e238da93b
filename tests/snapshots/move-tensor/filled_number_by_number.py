import torch


def encode(word):
    letters = torch.zeros(len(word), 26)
    for position, letter in enumerate(word):
        letters[position][ord(letter) - ord("a")] = 1
    return letters


model = torch.nn.Linear(26, 1)
model(encode("word")).sum().backward()
