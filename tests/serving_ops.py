"""The ops that an export may hold: those that TF Serving 2.20 links, and can run.

Add one only after checking it under that version. tensorflow-text's `NormalizeUTF8` and
`CaseFoldUTF8` are linked without their Unicode data, so they fail there and nowhere else.
"""

_NAMES = """
Abs Add AddN AddV2 All Any ArgMax AsString AssignVariableOp BatchMatMulV2 BiasAdd Bitcast
BroadcastTo Cast ConcatV2 Const Cumsum DisableCopyOnRead EnsureShape Equal Exp ExpandDims Fill
Fingerprint FloorDiv FloorMod GatherNd GatherV2 Greater GreaterEqual HashTableV2 Identity IdentityN
If InvertPermutation IsFinite Less LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr
LookupTableFindV2 LookupTableImportV2 LowerBound MatMul Max Maximum Mean MergeV2Checkpoints Min
Minimum Mul Neg NoOp NotEqual OneHot OnesLike Pack Pad PadV2 PartitionedCall Placeholder
PlaceholderWithDefault Pow Prod RaggedRange RaggedTensorToTensor Range ReadVariableOp RealDiv Relu
Reshape ResourceGather RestoreV2 RightShift Rsqrt SaveV2 ScatterNd Select SelectV2 SentencepieceOp
SentencepieceTokenizeOp Shape ShardedFilename Sigmoid Sign Size Slice Softmax Softplus Split SplitV
Sqrt Square Squeeze StatefulPartitionedCall StatelessIf StatelessWhile StaticRegexFullMatch
StaticRegexReplace StopGradient StridedSlice StringJoin StringLength StringLower StringSplitV2
StringStrip StringToHashBucketFast StringToNumber Sub Substr Sum Tanh TensorListConcatV2
TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem TensorListStack
TensorScatterUpdate Tile TopKV2 Transpose UnicodeDecode UnicodeEncode UnicodeTranscode Unique Unpack
UnsortedSegmentJoin UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum UpperBound VarHandleOp
Where While ZerosLike
"""
SAFE_OPS = frozenset(_NAMES.split())
