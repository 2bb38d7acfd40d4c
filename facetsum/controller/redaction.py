"""Remove the rare words of its training sample from a trained controller."""

import dataclasses
import logging

import numpy as np
import torch

from facetsum.controller.bags import Bags
from facetsum.controller.scorer import Controller
from facetsum.controller.student import Student, compute_pretrained_vectors
from facetsum.controller.vocabulary import (
    PADDING_ID,
    UNKNOWN_ID,
    Vocabulary,
    find_common_words,
    list_dictionary_words,
    list_public_words,
)
from facetsum.errors import ModelError

log = logging.getLogger("facetsum")


def remove_rare_words(controller: Controller, sample: Bags) -> Controller:
    """A controller that stores only what training on `sample` would: common words and public words.

    Dropping a rare word that is also public would reveal it by its absence. Such a word stays, without the residual
    of its embedding. That needs the pretrained encoder; if it does not load, only the common words stay.
    """
    common_words = find_common_words(sample)
    common_words = common_words.filter(controller.vocabulary.encode(common_words) != UNKNOWN_ID)
    try:
        encoder = controller.encoder
        public_words = list_public_words(list_dictionary_words(encoder.tokenizer), controller.domain)
    except ModelError as error:
        log.warning("The saved controller has only the reviews' common words, so it is less accurate. %s", error)
        encoder, public_words = None, []
    vocabulary = Vocabulary.build(common_words, public_words)
    common_ids, old_ids = vocabulary.encode(common_words), controller.vocabulary.encode(vocabulary.words)
    is_copied = np.isin(np.arange(len(old_ids)), [PADDING_ID, UNKNOWN_ID, *common_ids])
    is_unsampled = ~np.isin(np.arange(len(old_ids)), vocabulary.encode(sample.words))
    has_no_residual = is_unsampled & ~is_copied & (old_ids != UNKNOWN_ID)

    student = controller.student
    if student:
        weights = {name: tensor.cpu() for name, tensor in student.state_dict().items()}
        rows = weights["embedding.weight"][torch.tensor(old_ids)]
        if encoder:
            # The projection of `ProjectedEmbedding` is not stored, but the rows without a residual determine it.
            vectors = compute_pretrained_vectors(vocabulary, encoder).numpy()
            projection = np.linalg.lstsq(vectors[has_no_residual], rows.numpy()[has_no_residual])[0]
            rows[torch.from_numpy(~is_copied)] = torch.from_numpy(vectors[~is_copied] @ projection)
        student = Student.from_weights(weights | {"embedding.weight": rows})
    return dataclasses.replace(controller, vocabulary=vocabulary, student=student, has_rare_words=False)
