from .seq2seq_head import Seq2SeqHead
from .seq2seq_model import Seq2SeqModel

__all__ = ['Seq2SeqHead', 'Seq2SeqModel']
