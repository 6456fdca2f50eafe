"""Which files are pictures or videos, by their names. What a file really holds is found when it is opened."""

from pano_batch.errors import UnusableError


def _dotted(names: str) -> list[str]:
    return [f".{name}" for name in names.split()]


_PHOTOS = "jpg jpeg jpe jfif jps mpo png webp tif tiff bmp gif heic heif hif avif jp2 j2k ppm pgm pnm qoi exr hdr"
_VIDEOS = "mp4 m4v mov qt 3gp 3g2 f4v mkv mk3d webm avi divx ts mts m2ts m2t mpg mpeg vob mod flv ogv ogm wmv asf mxf"
_UNSTITCHED = "360 insv insp osv"
# These get a row all the same, so that nothing in a folder is left out without a word.
_UNREAD = {
    "a JPEG XL picture": "jxl",
    "a JPEG XR picture": "jxr wdp hdp",
    "a DNG raw photo": "dng",
    "a camera's raw photo": "3fr arw cr2 cr3 crw erf gpr iiq kdc mrw nef nrw orf pef raf raw rw2 rwl sr2 srw x3f",
    "an image editor's document": "afphoto kra psb psd xcf",
    "a texture": "basis dds ktx ktx2 tga",
    "a drawing or an icon": "eps icns ico svg",
    "a picture in a rare format": "apng bpg cin dpx fits flif jpf jpx pam pbm pcx pfm pic sgi",
    "a camera's raw video": "ari braw crm mlv r3d",
    "a bare video stream, without timestamps": "264 265 av1 h264 h265 hevc m1v m2v mjpeg mjpg obu yuv",
    "a video in a rare format": "amv bik dav dv ivf mj2 nut rm rmvb swf tod wtv y4m",
}
_UNREAD_BY_SUFFIX = {suffix: kind for kind, names in _UNREAD.items() for suffix in _dotted(names)}

MEDIA_SUFFIXES = frozenset(_dotted(f"{_PHOTOS} {_VIDEOS} {_UNSTITCHED}")) | _UNREAD_BY_SUFFIX.keys()


def refuse_unread(suffix: str) -> None:
    if kind := _UNREAD_BY_SUFFIX.get(suffix.lower()):
        better = "MP4" if "video" in kind else "JPEG or TIFF"
        raise UnusableError(f"it is {kind} ({suffix.lower()}), which pano-batch doesn't read: export it as {better}")
