"""What networks read: images, patches, features and word vectors."""
