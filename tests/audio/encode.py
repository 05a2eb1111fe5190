"""Small files in real codecs."""

import io

import av
import numpy as np


def encode(samples, container, codec, rate=16_000, layout=None, tags=None, picture=False):
    """[samples] or [samples, channels] -> a file's bytes. With no samples, only the picture."""
    with av.open(buffer := io.BytesIO(), "w", format=container) as file:
        file.metadata.update(tags or {})
        if picture:
            cover = file.add_stream("mjpeg", width=16, height=16, pix_fmt="yuvj420p")
            if samples is not None and container in ("mp3", "flac"):
                cover.disposition = av.stream.Disposition.attached_pic
        if samples is not None:
            samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
            layout = layout or {1: "mono", 2: "stereo"}[samples.shape[1]]
            stream = file.add_stream(codec, rate, layout=layout)
            if codec == "wmav2":  # it has no default
                stream.codec_context.bit_rate = 64_000
            stream.metadata.update(tags or {})
        if picture:
            image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
            file.mux(cover.encode(image) + cover.encode())
        if samples is not None:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux(stream.encode(frame) + stream.encode())
    return buffer.getvalue()
