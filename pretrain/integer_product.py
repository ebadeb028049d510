"""Write the graph that multiplies two matrices of bytes. It has no weights: NumPy merely lacks a fast way to do that.

python pretrain/integer_product.py
"""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

WEIGHTS = Path(__file__).resolve().parents[1] / "src" / "dunnock" / "weights"

if __name__ == "__main__":
    inputs = [
        helper.make_tensor_value_info("left", TensorProto.UINT8, ["rows", "inner"]),
        helper.make_tensor_value_info("right", TensorProto.INT8, ["inner", "columns"]),
    ]
    output = helper.make_tensor_value_info("product", TensorProto.FLOAT, ["rows", "columns"])
    nodes = [
        helper.make_node("MatMulInteger", ["left", "right"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["product"], to=TensorProto.FLOAT),
    ]
    graph = helper.make_graph(nodes, "integer_product", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, WEIGHTS / "integer_product.onnx")
