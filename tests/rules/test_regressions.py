"""Programs that were once migrated wrongly."""


def test_the_word_cuda_is_not_always_a_device(assert_ports):
    migrated = assert_ports("""
        import torch

        def encode(word):
            letters = torch.zeros(len(word), 26)
            letters[0][ord(word[0]) - ord("a")] = 1
            return letters

        model = torch.nn.Linear(26, 1)
        model(encode("cuda")).sum().backward()
    """)
    assert 'encode("cuda")' in migrated
