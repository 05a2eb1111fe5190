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


def timed(parts, container, codec, rate=48_000, video=None, layout="mono", options=None):
    """Each part is (start_s, mono samples). `video` is the times of the pictures, in seconds."""
    with av.open(buffer := io.BytesIO(), "w", format=container, options=options) as file:
        packets = []
        if video is not None:
            kind = "libvpx" if container == "webm" else "mpeg2video"
            pictures = file.add_stream(kind, 25, width=64, height=64, pix_fmt="yuv420p")
        stream = file.add_stream(codec, rate, layout=layout, options={"strict": "experimental"})
        for at_s in [] if video is None else video:
            pixels = np.random.default_rng(len(packets)).integers(0, 256, (64, 64, 3), np.uint8)
            image = av.VideoFrame.from_ndarray(pixels, "rgb24")
            image.pts = round(at_s * 25)
            packets += pictures.encode(image)
        packets += [] if video is None else pictures.encode()

        samples = np.concatenate([part for _, part in parts]).astype(np.float32)
        interleaved = samples.repeat(av.AudioLayout(layout).nb_channels)[None]
        frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        firsts = np.cumsum([0] + [len(part) for _, part in parts[:-1]])
        for packet in stream.encode(frame) + stream.encode():
            part = max(np.searchsorted(firsts, packet.pts, "right") - 1, 0)
            packet.pts = packet.dts = packet.pts + round(parts[part][0] * rate) - int(firsts[part])
            packets.append(packet)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return buffer.getvalue()
