import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from airway_mfn.bridge import skin_of


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_balls_skin_is_closed_faces_outwards_and_holds_its_volume(mirror):
    frame, spacing = sitk.Image(1, 1, 1, sitk.sitkUInt8), np.array([0.6, 0.7, 1.25])
    turn = Rotation.from_rotvec((0.3, -0.2, 0.5)).as_matrix() * (mirror, 1, 1)
    frame.SetSpacing(spacing.tolist())
    frame.SetDirection(turn.ravel().tolist())
    frame.SetOrigin((10, -20, 30))
    indices = np.indices((20, 30, 40)).reshape(3, -1).T
    voxels = indices[np.linalg.norm((indices - (8, 12, 14)) * spacing[::-1], axis=1) < 8]
    skin = skin_of(voxels, frame)

    outwards = skin.points_mm - frame.TransformIndexToPhysicalPoint((14, 12, 8))
    radii = np.linalg.norm(outwards, axis=1)
    assert np.abs(radii - 8).max() < 0.6
    assert ((skin.normals * outwards).sum(axis=1) / radii).min() > 0.85
    a, b, c = outwards[skin.triangles].transpose(1, 0, 2)
    assert (a * np.cross(b, c)).sum() / 6 == pytest.approx(len(voxels) * spacing.prod(), rel=0.02)
    edges = {*map(tuple, skin.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist())}
    assert edges == {(end, start) for start, end in edges}
    centres = [frame.TransformIndexToPhysicalPoint(own[::-1]) for own in voxels.tolist()]
    assert np.linalg.norm(skin.points_mm - np.array(centres)[skin.voxel], axis=1).max() < 1.3
