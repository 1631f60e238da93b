import numpy as np
import torch
from sentence_transformers import SentenceTransformer, models, util
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace

torch.manual_seed(0)
texts = ["good film", "bad film", "good book", "bad book"]
tokenizer = Tokenizer(WordLevel({word: i for i, word in enumerate(["?", "good", "bad", "film", "book"])}, "?"))
tokenizer.pre_tokenizer = Whitespace()
encoder = SentenceTransformer(modules=[models.StaticEmbedding(tokenizer, embedding_dim=8)], device="cpu")

features = torch.from_numpy(encoder.encode(texts))
labels = torch.tensor([1, 0, 1, 0])
head = torch.nn.Linear(8, 2)
optimizer = torch.optim.SGD(head.parameters(), lr=0.1)
for step in range(5):
    loss = torch.nn.functional.cross_entropy(head(features), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"loss {loss.item():.4f}")

corpus = encoder.encode(texts, convert_to_tensor=True)
query = encoder.encode("good", convert_to_tensor=True)
print(np.argsort(util.cos_sim(query, corpus)[0]))
print(encoder.similarity(query, corpus).numpy().round(3))
