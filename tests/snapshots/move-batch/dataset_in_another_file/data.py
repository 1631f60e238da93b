import torch


class Ramps(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return {"ramp": torch.arange(3.0) * index, "slope": torch.tensor([float(index)]), "name": str(index)}
